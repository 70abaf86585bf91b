"""Decide which of a sheet's columns is the label and which are features."""

import math

from svmopt.errors import InputError
from svmopt.files.cells import LABEL_NAMES, MISSING, is_text, mostly_numbers, to_float
from svmopt.files.dataset import Layout, ReadOptions, counted, listed
from svmopt.files.records import SAMPLE_ROWS
from svmopt.files.sheet import Sheet

FEW_CLASSES = 10  # in a file of a few rows, this many labels need not repeat


def chosen_columns(sheet: Sheet, options: ReadOptions) -> tuple[list[str], str]:
    """The features and the label that the options name, or else that the file leaves no doubt about."""
    features = [_find(sheet, "--features", each) for each in options.features or ()]
    ignored = {*sheet.index, *(_find(sheet, "--ignore", each) for each in options.ignore or ())}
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
    names = [name for name in sheet.columns if name not in sheet.index]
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
    in_file = [name for name in fitted.columns or () if name in (fitted.features or ())]
    if in_file and in_file != list(fitted.features or ()):
        raise InputError(
            f"The columns must be matched by position, but the training file had the order {listed(in_file)} and "
            "--features gave another. Give the file all the training file's columns, or a header if that had one."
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
    if not free:
        raise InputError("No column is left for the label. Leave it out of --features and --ignore.")
    candidates = _label_candidates(sheet, free)
    if len(candidates) == 1:
        return candidates[0]
    if candidates:
        raise InputError(f"The label could be any of the columns {listed(candidates)}. Name it with --label.")
    held = "no values" if set(sheet.columns[free[-1]]) <= MISSING else "measurements"
    raise InputError(
        f"No column looks like labels: no named one holds text, and the last, {free[-1]!r}, holds {held}. "
        f"Name one of {listed([*sheet.index, *free])} with --label."
    )


def _label_candidates(sheet: Sheet, free: list[str]) -> list[str]:
    """The columns that hold text, are named as a label, or stand last and hold repeated whole numbers."""
    rows = len(sheet.lines)
    textual = [name for name in free if holds_text(sheet.columns[name])]
    named = [name for name in free if _named_as_label(sheet, name)]
    marked = [name for name in free if name in named or name in textual]
    if len(marked) == 1 and named == textual:
        return marked
    last = _whole_values(sheet.columns[free[-1]])
    by_place = last and (2 * last <= rows or (not marked and last <= FEW_CLASSES))
    found = list(dict.fromkeys(marked + [free[-1]] * bool(by_place)))
    if len(found) != 1 or named or len(free) == len(textual):
        return found
    # Text that repeats is a label. A last column, or names and dates, yield to an end column with fewer values.
    count = len(set(sheet.columns[found[0]]))
    if textual and 2 * count <= rows:
        return found
    numeric = [name for name in free if name not in textual]
    rivals = [name for name in (numeric[0], numeric[-1]) if 1 < _whole_values(sheet.columns[name]) < count]
    return [name for name in free if name in found + rivals]


def _named_as_label(sheet: Sheet, name: str) -> bool:
    """y names the labels unless it is a coordinate: one beside an x, or one that holds measurements."""
    if name.casefold() == "y":
        return _by_name(sheet, "x") is None and 0 < _whole_values(sheet.columns[name]) <= FEW_CLASSES
    return name.casefold() in LABEL_NAMES


def _whole_values(cells: tuple[str, ...]) -> int:
    """How many different numbers there are, if all are whole, and otherwise 0."""
    values = {value for cell in set(cells) if not math.isnan(value := to_float(cell.replace(",", ".")))}
    return len(values) if all(value.is_integer() for value in values) else 0
