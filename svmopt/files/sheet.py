"""Find the table in a CSV file's text: its separator, its header and its rows."""

import csv
import io
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import Any, NamedTuple

from svmopt.errors import InputError
from svmopt.files.cells import is_number, is_text, mostly_numbers
from svmopt.files.dataset import counted, listed, shortened

SEPARATORS = "\t;, "  # a tie goes to the earlier, since commas also stand in numbers and spaces in labels
SAMPLE_ROWS = 200
SAMPLE_CHARACTERS = 100_000


class Record(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def reach(self) -> int:
        """The number of cells up to the last that is filled."""
        return next(j + 1 for j in reversed(range(len(self.cells))) if self.cells[j])


@dataclass(frozen=True)
class Sheet:
    """Columns of text by name. One without a name is named by its position, from 1. `index` holds row names."""

    columns: dict[str, tuple[str, ...]]
    lines: list[int]
    separator: str
    header: bool
    index: str | None
    notes: list[str]


def read_sheet(text: str, header: bool | None) -> Sheet:
    text = unicodedata.normalize("NFC", text)
    separator = max(SEPARATORS, key=lambda each: _numbers_found(text, each))
    records = list(_records(text, separator))
    if not records:
        raise InputError("The file holds no rows. Check that it was saved whole.")
    start, header = _find_start(records, header)
    rows = records[start + header :]
    if not rows:
        raise InputError(f"The file has a header on line {records[start].line} and no rows below it. Add rows.")
    names = _heading(records[start], rows) if header else [""] * _commonest(row.reach for row in rows[:SAMPLE_ROWS])
    _require_even(rows, len(names), "the header has" if header else "most lines have")

    notes = [f"Skipped {counted(start, 'line')} above the table: {listed(_text(each) for each in records[:start])}."]
    columns: dict[str, tuple[str, ...]] = {}
    for position, (name, cells) in enumerate(zip(names, zip(*(row.cells for row in rows), strict=False), strict=False)):
        if name or any(cells):
            name = name or str(position + 1)
            while name in columns:
                name += f" ({position + 1})"
            columns[name] = cells
    has_index = header and names[0] in ("", "Unnamed: 0") and any(row.cells[0] for row in rows)
    index = next(iter(columns)) if has_index else None
    return Sheet(columns, [row.line for row in rows], separator, header, index, notes if start else [])


def _reader(text: str, separator: str, strict: bool) -> Any:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)


def _numbers_found(text: str, separator: str) -> int:
    rows = islice(_reader(text[:SAMPLE_CHARACTERS], separator, strict=False), SAMPLE_ROWS)
    return sum(is_number(cell.strip()) for row in rows for cell in row)


def _records(text: str, separator: str) -> Iterator[Record]:
    """The rows that hold anything, each with the line it starts on."""
    reader, line = _reader(text, separator, strict=True), 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield Record(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"Line {line} is not valid CSV ({error}). Look for a stray quotation mark; one inside a value is doubled."
        ) from None


def _commonest(values: Iterable[int]) -> int:
    return max((count, value) for value, count in Counter(values).items())[1]


def _find_start(records: list[Record], header: bool | None) -> tuple[int, bool]:
    """The table's first record, and whether it is a header. What stands above is narrower, or a comment."""
    full = _commonest(record.filled for record in records[:SAMPLE_ROWS])
    first = next((i for i, each in enumerate(records) if each.filled >= full and not _is_comment(each)), 0)
    body = records[first + 1 : first + SAMPLE_ROWS] or records[first:]
    columns = list(zip_longest(*(record.cells for record in body), fillvalue=""))
    numeric = [mostly_numbers(column) for column in columns]
    if not any(numeric):
        raise InputError(
            f"The file has no column of numbers; line {records[first].line} reads {shortened(_text(records[first]))}. "
            "It must hold rows of numbers, separated by commas, semicolons, tabs or spaces, or be in LIBSVM format."
        )

    def over_numbers(record: Record) -> list[str]:
        return [cell for cell, wanted in zip(record.cells, numeric, strict=False) if wanted]

    # A header may be one short of full: pandas and R give the column of row names no name.
    wide = [i for i in range(first + 1) if records[i].filled >= min(full, max(2, full - 1))]
    for i in reversed(wide if header is not False else []):
        cells = over_numbers(records[i])
        if any(map(is_text, cells)) and not any(map(is_number, cells)):
            return i, True
    start = next((i for i in range(first) if _may_be_data(records[i])), first)
    if header is None and (
        any(map(is_text, over_numbers(records[start]))) or _stands_out(records[start], columns, numeric)
    ):
        raise InputError(
            f"Line {records[start].line} reads {shortened(_text(records[start]))}, which may be column names or a row "
            "of data. Say which: --header or --no-header."
        )
    return start, bool(header)


def _is_comment(record: Record) -> bool:
    return record.cells[0].startswith("# ")


def _may_be_data(record: Record) -> bool:
    return any(map(is_number, record.cells)) and not _is_comment(record)


def _stands_out(record: Record, columns: list[tuple[str, ...]], numeric: list[bool]) -> bool:
    """Whether a first row of numbers could be names: 0, 1, 2, … as pandas writes, or beside a label seen only once."""
    cells = [cell for cell in record.cells if cell]
    return (len(cells) > 1 and cells == [str(j) for j in range(len(cells))]) or any(
        not is_numeric and is_text(cell) and cell not in column and 2 * len(set(column)) < len(column)
        for cell, column, is_numeric in zip(record.cells, columns, numeric, strict=False)
    )


def _heading(record: Record, rows: list[Record]) -> list[str]:
    """The header's names, with an empty one for each column that it leaves unnamed."""
    names = [record.cells[0].removeprefix("# "), *record.cells[1:]]  # NumPy writes the header as a comment
    reach = _commonest(row.reach for row in rows[:SAMPLE_ROWS])
    if reach == len(names) + 1:
        row_names = {row.cells[0] for row in rows if row.cells[0].isdigit() or is_text(row.cells[0])}
        if len(row_names) == len(rows):  # as R's write.table leaves them
            return ["", *names]
    return names[: max(reach, record.reach)]


def _require_even(rows: list[Record], width: int, standard: str) -> None:
    for row in rows:
        if len(row.cells) < width or any(row.cells[width:]):
            raise InputError(
                f"Line {row.line} has {counted(row.reach, 'value')} ({shortened(_text(row))}), but {standard} {width}. "
                "Correct or remove the line; a value that holds the separator needs quotation marks."
            )


def _text(record: Record) -> str:
    return ", ".join(record.cells[: record.reach])
