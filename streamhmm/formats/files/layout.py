"""Find the table in the first rows of a file: its separator, its header and where data starts."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from statistics import mode

from streamhmm.formats.files.cells import Kind, dates_among, kind_of_cell, kind_of_column
from streamhmm.formats.files.selection import Selection
from streamhmm.formats.values import MISSING_WORDS

Row = list[str]

NO_SEPARATOR = "\x1f"  # for a list, where a comma belongs to the value
_USUAL_NAMES = frozenset({"value", "values", "symbol", "observation", "stream", "ts"})
_DECIMAL_COMMA = re.compile(r"[-+−]?\d[\d.\s]*(,\d+([eE][-+]?\d+)?)?")
_LONG_LIST = 20
_FIGURE = re.compile(r"\W?\d")
_QUOTED_THEN_SPACE = re.compile(r'"[^"]*" [^\s,;|]')


@dataclass(frozen=True)
class Layout:
    header: Row | None
    start: int  # the rows above the data
    width: int


def split(lines: list[str], separator: str) -> tuple[list[Row], list[int]]:
    """Rows of cells, and the line that each starts on: a quoted cell may span several."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, starts = [], [0]
    for row in reader:
        rows.append([cell.strip() for cell in row])
        starts.append(reader.line_num)
    return rows, starts


def find_separator(lines: list[str], decimal: str | None) -> str:
    """Of the separators that split most lines, the one that leaves most numbers and times whole."""
    lines = [line for line in lines if line.strip()]
    if any(map(_QUOTED_THEN_SPACE.match, lines[:2])):
        return " "
    scores = {}
    for separator in "\t;|,":
        rows = list(csv.reader(lines, delimiter=separator))
        body = rows[len(rows) // 2 :]
        if 2 * sum(len(row) > 1 for row in body) >= len(body) > 0:
            kinds = [kind_of_cell(cell.strip(" ")) for row in body for cell in row]
            whole = kinds.count(Kind.NUMBER) + kinds.count(Kind.TIME)
            scores[separator] = whole, whole / len(kinds), sum(len(row) > 1 for row in rows)
    best = max(scores, key=scores.__getitem__, default=NO_SEPARATOR)
    if best == NO_SEPARATOR and _is_spaced(lines):
        return " "
    return NO_SEPARATOR if best == "," and _is_decimal_list(lines, decimal) else best


def _is_spaced(lines: list[str]) -> bool:
    """Whether single spaces part a header's names and each row's cells, as R writes them."""
    header, *rows = [line.rstrip("\r\n").split(" ") for line in lines] or [[]]
    return (
        len(header) > 1
        and len({len(row) for row in rows}) == 1
        and set(map(kind_of_cell, header)) == {Kind.TEXT}
        and all(all(row) and kind_of_cell(" ".join(row)) == Kind.TEXT for row in rows)
        and sum(kind_of_column(cells) != Kind.TEXT for cells in zip(*rows, strict=True)) > 1
    )


def with_row_names(layout: Layout, rows: list[Row], last_line: str, separator: str) -> Layout:
    """R's header has no name for the rows' names, nor for a time of day that a space parts."""
    body = [row for row in rows[layout.start :] if any(row)]
    is_quoted = last_line[0] == '"'
    # A single name was taken for a title.
    given = layout.header or (rows[0] if layout.start == 1 and is_quoted else None)
    if not given or len({len(row) for row in body}) != 1:
        return layout
    header, first, width = list(given), body[0], len(body[0])
    clocks = [i for i, cell in enumerate(first) if kind_of_cell(cell) == Kind.CLOCK]
    clocks = clocks if separator == " " and width > len(header) else []
    # Decimal commas that lack their quotes also give each row one cell too many.
    plausible = separator != "," or (is_quoted and kind_of_cell(first[0]) != Kind.TIME)
    named = len({row[0] for row in body}) == len(body) and any(row[-1] for row in body)
    if plausible and named and width == len(header) + len(clocks) + 1:
        header.insert(0, "")
    for index in clocks:
        header.insert(index, "")
    return Layout(header, layout.start, width) if len(header) == width else layout


def _is_decimal_list(lines: list[str], decimal: str | None) -> bool:
    """Whether lines like 1,5 are one number each. Two columns would show in every line."""
    lines = [line.strip() for line in lines]
    numbers = [bool(_DECIMAL_COMMA.fullmatch(line)) for line in lines]
    if True not in numbers:
        return False
    from_header = lines[max(numbers.index(True) - 1, 0) :]
    if any("," in line and not _DECIMAL_COMMA.fullmatch(line) for line in from_header):
        return False
    return decimal == "," or any("," not in line for line in from_header)


def find_layout(rows: list[Row], selection: Selection) -> Layout:
    filled = {index: row for index, row in enumerate(rows) if any(row)}
    if not filled:
        raise ValueError("the file is empty")
    # Titles and headers come first, so the later rows show what data looks like.
    body = list(filled.values())[len(filled) // 2 :]
    width = max(mode(map(len, body)), 1)
    kinds = [kind_of_column(row[i] for row in body if i < len(row)) for i in range(width)]
    if sum(kind != Kind.MISSING for kind in kinds) > 1:
        while len(filled) > 1 and _is_title(filled[min(filled)]):
            del filled[min(filled)]

    if set(kinds) <= {Kind.TEXT, Kind.MISSING}:
        headings = _headings_over_words(filled, selection)
    else:
        headings = _headings_over_data(filled, kinds, selection)
    if not headings:
        return Layout(None, min(filled), width)

    def merit(index: int) -> tuple[int, int, int]:
        names = {cell for cell in rows[index] if cell[:1].isalpha()}
        names.update(dates_among(rows[index]).values())
        empty_rows_above = sum(not any(row) for row in rows[:index])
        return _known_names(rows[index], selection), len(names), empty_rows_above

    header = max(headings, key=merit)
    start = header + 1
    # Units may follow. In a list they could not be told from a first reading that is wrong.
    while (
        width > 1
        and start in filled
        and (start in headings or _is_blank_units(rows[start], kinds))
        and (Kind.TIME in kinds or not _recurs(start, filled))
    ):
        start += 1
    return Layout(rows[header], start, len(rows[header]))


def _is_blank_units(row: Row, kinds: list[Kind]) -> bool:
    """A row of units like `,,-`. It is no missing reading, which would have a time or a stream."""
    return set(row) <= {"", "-"} and ("" in row or set(kinds) != {Kind.NUMBER})


def _headings_over_data(rows: dict[int, Row], kinds: list[Kind], selection: Selection) -> list[int]:
    """The rows above the first clean one that have words where numbers or times belong."""
    symbols = {symbol.lower() for symbol in selection.symbols or ()}
    headings: list[int] = []
    for index, row in rows.items():
        pairs = [
            (kind_of_cell(cell), kind)
            for cell, kind in zip(row, kinds, strict=False)
            if kind not in (Kind.TEXT, Kind.MISSING) and cell.lower() not in symbols
        ]
        has_words = any(found == Kind.TEXT for found, _ in pairs)
        fitting = {found for found, kind in pairs if found == kind}
        dated = [kinds[i] for i in dates_among(row) if i < len(kinds)]
        # Right below a header, what looks like a run of years is a row of readings.
        if Kind.NUMBER in dated and (index - 1 not in headings or not row[-1].isdigit()):
            return [*headings, index]
        if has_words and Kind.TIME not in fitting:
            headings.append(index)
        elif fitting and not has_words and len(row) >= len(kinds):
            break
    return headings


def _headings_over_words(rows: dict[int, Row], selection: Selection) -> list[int]:
    """Among words a header looks like data, so it takes evidence to give up the first row."""
    first = min(rows)
    if any(name.isdigit() for name in selection.names):
        return []
    symbols = {symbol.lower() for symbol in selection.symbols or ()}
    for index, row in list(rows.items())[:_LONG_LIST]:
        if symbols.intersection(map(str.lower, row)):
            break
        if _known_names(row, selection) and (index == first or not _recurs(index, rows)):
            return [index]
    cells = {cell.lower() for cell in rows[first]}
    if _recurs(first, rows) or cells & symbols or cells <= MISSING_WORDS:
        return []
    if len(rows[first]) > 1 or symbols:
        return [first]
    # A word is a name if it is the only one seen just once in a long and varied list.
    later = Counter(row[0].lower() for index, row in rows.items() if index > first)
    counts = [count for word, count in later.items() if word not in MISSING_WORDS]
    present = [word for word in later if word not in MISSING_WORDS]
    if present and all(map(_FIGURE.match, present)) and not _FIGURE.match(rows[first][0]):
        return [first]  # over numbers with units
    return [first] if len(rows) > _LONG_LIST and len(counts) != 1 and 1 not in counts else []


def _is_title(row: Row) -> bool:
    return not any(row[1:]) and kind_of_cell(row[0]) == Kind.TEXT


def _known_names(row: Row, selection: Selection) -> int:
    known = _USUAL_NAMES | {name.lower() for name in selection.names}
    return sum(cell.lower() in known for cell in row)


def _recurs(index: int, rows: dict[int, Row]) -> bool:
    """Whether one of a row's words comes again further down its column, as data does."""
    return any(
        cell.lower() == later.lower() and cell.lower() not in MISSING_WORDS and cell != "-"
        for other, row in rows.items()
        if other > index
        for cell, later in zip(rows[index], row, strict=False)
    )
