"""Decide which of a sheet's columns is the label and which are features."""

from svmopt.errors import InputError
from svmopt.files.cells import MISSING, is_text, mostly_numbers, to_float
from svmopt.files.dataset import Layout, ReadOptions, counted, listed
from svmopt.files.sheet import SAMPLE_ROWS, Sheet

LABEL_NAMES = ("label", "class", "target")
FEW_CLASSES = 10  # in a file of a few rows, this many labels need not repeat


def chosen_columns(sheet: Sheet, options: ReadOptions) -> tuple[list[str], str]:
    """The features and the label that the options name, or else that the file leaves no doubt about."""
    features = [_find(sheet, "--features", each) for each in options.features or ()]
    ignored = {sheet.index, *(_find(sheet, "--ignore", each) for each in options.ignore or ())}
    taken = ignored.union(features)
    free = [name for name in sheet.columns if name not in taken]
    # One text on every row, such as a source's name, tells no rows apart. It is used only for want of another label.
    telling = [name for name in free if len(set(cells := sheet.columns[name])) > 1 or not is_text(cells[0])]
    if options.label is not None or any(holds_text(sheet.columns[name]) for name in telling):
        free = telling
    label = _evident_label(sheet, free) if options.label is None else _find(sheet, "--label", options.label)
    if len({label, *features}) <= len(features):
        raise InputError(f"--features names a column twice, or names the label {label!r}. Name each feature once.")
    features = features or [name for name in free if name != label]
    if not features:
        raise InputError(f"The label is {label!r}, and no other column is left. There must be at least one feature.")
    return features, label


def fitted_columns(sheet: Sheet, options: ReadOptions, fitted: Layout) -> tuple[list[str], str | None]:
    """The columns that a model was fitted to: by name where both sides have names, and otherwise by position."""
    label = None if options.label is None else _find(sheet, "--label", options.label)
    if sheet.header and fitted.header and fitted.features:
        features = [_by_name(sheet, name) or _absent(sheet, name) for name in fitted.features]
        return features, label or _by_name(sheet, fitted.label or "")
    names = [name for name in sheet.columns if name != sheet.index]
    if fitted.columns and fitted.features and len(fitted.columns) == len(names):
        here: dict[str | None, str] = dict(zip(fitted.columns, names, strict=True))
        if label in (None, here.get(fitted.label)):
            return [here[name] for name in fitted.features], here.get(fitted.label)
    features = [name for name in names if name != label]
    if len(features) != fitted.width:
        raise InputError(
            f"The file has {counted(len(features), 'column')} to match by position, but the model has {fitted.width}. "
            "Give it the model's columns, and name a column of labels with --label."
        )
    return features, label


def holds_text(cells: tuple[str, ...]) -> bool:
    sample = cells[:: len(cells) // SAMPLE_ROWS + 1]
    return any(map(is_text, sample)) and not mostly_numbers(sample)


def _by_name(sheet: Sheet, name: str) -> str | None:
    if name in sheet.columns:
        return name
    alike = [each for each in sheet.columns if each.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else None


def _find(sheet: Sheet, option: str, wanted: str) -> str:
    by_position = {str(position): name for position, name in enumerate(sheet.columns, 1)}
    if name := _by_name(sheet, wanted) or by_position.get(wanted):
        return name
    raise InputError(
        f"{option} names {wanted!r}, but the columns are {listed(sheet.columns)}. "
        f"Give a name, or a position from 1 to {len(sheet.columns)}."
    )


def _absent(sheet: Sheet, name: str) -> str:
    raise InputError(
        f"The model needs the column {name!r}, but the file has {listed(sheet.columns)}. Add or rename it."
    )


def _evident_label(sheet: Sheet, free: list[str]) -> str:
    """The one column that holds text, is named as a label, or stands last and holds repeated whole numbers."""
    if not free:
        raise InputError("No column is left for the label. Leave it out of --features and --ignore.")
    values = {to_float(cell.replace(",", ".")) for cell in set(sheet.columns[free[-1]]) if not is_text(cell)}
    whole = [value.is_integer() for value in values if value == value]
    last = [free[-1]] if whole and all(whole) else []
    marked = [name for name in free if name.casefold() in LABEL_NAMES or holds_text(sheet.columns[name])]
    settled = len(marked) == 1 and marked[0].casefold() in LABEL_NAMES and holds_text(sheet.columns[marked[0]])
    repeated = 2 * len(whole) <= len(sheet.lines)
    rivals = last if (repeated and not settled) or (not marked and len(whole) <= FEW_CLASSES) else []
    candidates = list(dict.fromkeys(marked + rivals))
    if len(candidates) == 1:
        return candidates[0]
    if candidates:
        raise InputError(f"The label could be any of the columns {listed(candidates)}. Name it with --label.")
    held = "no values" if set(sheet.columns[free[-1]]) <= MISSING else "measurements"
    raise InputError(
        f"No column looks like labels: none holds text, and the last, {free[-1]!r}, holds {held}. "
        f"Name one of {listed(free)} with --label."
    )
