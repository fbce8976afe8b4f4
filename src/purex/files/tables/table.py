"""A header and numbered rows, from any kind of file."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from purex.errors import InputError
from purex.files.tables.cells import Row, folded, hint, keyword, quoted, text_of, tidy
from purex.files.tables.delimited import DelimitedFile
from purex.files.tables.header import HEAD_ROWS, Recogniser, filled, find_header, headings
from purex.files.tables.notation import is_number
from purex.files.tables.workbook import Sheet, is_workbook
from purex.paths import FilePath, shown


def read_rows(
    path: FilePath, *, expect: Sequence[str] = (), sheet: str | int | None = None
) -> Table:
    """Open a CSV, TSV or xlsx file. Column names in `expect` help to find its header."""
    wanted = {keyword(name) for name in expect}
    return Table(path, sheet, lambda names: bool(wanted) and wanted <= set(map(keyword, names)))


class Table:
    """A table whose rows can be gone through any number of times.

    Attributes
    ----------
    header
        The column names, tidied.
    delimiter
        The character between cells; empty for a workbook.
    header_line
        The line of the file, or the row of the sheet, that holds them.
    notes
        Sentences on whatever was passed over or assumed so far, for the user to see.
    """

    def __init__(self, path: FilePath, sheet: str | int | None, recognise: Recogniser) -> None:
        self._source: Sheet | DelimitedFile
        if is_workbook(path):
            self._source = Sheet(path, sheet)
        elif sheet is None:
            self._source = DelimitedFile(path, recognise)
        else:
            raise InputError(f"{shown(path)} is not a workbook, so it has no sheet {sheet!r}.")
        self.name = self._source.name
        self.delimiter = self._source.delimiter
        self.notes: dict[str, str] = {}

        rows = (row for row in self._source if any(map(tidy, row[1])))
        head = list(itertools.islice(rows, HEAD_ROWS))
        if not head:
            raise InputError(f"{self.name} is empty.")
        position = find_header(head, recognise).position
        self.header_line, cells = head[position]
        self.header = headings(cells)
        # Some programs end each row with a delimiter, so the first row may be longer too.
        self._usual_lengths = {len(cells) for _, cells in head[position : position + 2]}
        self._pass_over_title(head[:position])

    def _pass_over_title(self, title: Sequence[Row]) -> None:
        """Note that the rows above the header are ignored; raise if they look like data."""
        for line, cells in title:
            is_comment = cells[0].startswith("#")
            if filled(cells) == filled(self.header) and is_number(cells[-1]) and not is_comment:
                raise self.error(
                    line,
                    f"this looks like data, but the header is on line {self.header_line}. "
                    "Move it under the header or delete it.",
                )
        if title:
            self.notes["title"] = f"The text above line {self.header_line} was taken as a title."

    def rows(self) -> Iterator[Row]:
        """Each row that is not empty, as its line and one cell for each column.

        The cells are as the file has them: read them with `text` or with `Numbers`.
        """
        width = len(self.header)
        first = self.header[0]
        # Files that were joined repeat their header. If it is all numbers, a row may equal it.
        header_can_recur = not all(is_number(name) for name in self.header if name)
        for line, cells in itertools.dropwhile(lambda r: r[0] <= self.header_line, self._source):
            start = tidy(cells[0]) if cells else ""
            if not start and not any(map(tidy, cells)):
                continue
            if start == first and header_can_recur and headings(cells) == self.header:
                self.notes.setdefault("header", f"The header recurs, first on line {line}.")
                continue
            yield line, cells if len(cells) == width else self._fitted(line, cells)

    def _fitted(self, line: int, cells: list[str]) -> list[str]:
        """A row padded or cut to the header's width; raise if a cell would be lost."""
        width = len(self.header)
        if len(cells) < width:
            self.notes.setdefault(
                "short", f"Rows that end early, first on line {line}, were taken to end in gaps."
            )
            return cells + [""] * (width - len(cells))
        # In "A,0,5," under "arm,reward,note", a decimal comma pushes an empty cell off the end.
        split_number = (
            self.delimiter == ","
            and len(cells) not in self._usual_lengths
            and any(left.isdigit() and right.isdigit() for left, right in itertools.pairwise(cells))
        )
        if split_number or any(map(tidy, cells[width:])):
            cause = f"the row has {len(cells)} cells and the header names {width} columns."
            if self.delimiter:
                cause += f" A name or number that holds {self.delimiter!r} needs quotation marks."
            raise self.error(line, cause)
        return cells[:width]

    @staticmethod
    def text(cell: str) -> str:
        """The text of a cell, such as an arm's name, as it was before `write_rows` guarded it."""
        return text_of(cell)

    def find(self, name: str) -> int | None:
        """The index of the column with this name, ignoring case and punctuation if need be."""
        for form in (str.strip, folded, keyword):
            wanted = form(name)
            found = [i for i, other in enumerate(self.header) if wanted and form(other) == wanted]
            if len(found) > 1:
                raise self.error(
                    self.header_line,
                    f"columns {found[0] + 1} and {found[1] + 1} are both called {quoted(name)}.",
                )
            if found:
                return found[0]
        return None

    def column(self, name: str) -> int:
        """As `find`, but a missing column is an error."""
        index = self.find(name)
        if index is None:
            raise self.error(
                self.header_line, f"there is no column {quoted(name)}. {hint(name, self.header)}"
            )
        return index

    def error(self, line: int, cause: str, column: int | None = None) -> InputError:
        """An error that says where in the file its cause is."""
        place = f"{self.name}, {'line' if self.delimiter else 'row'} {line}"
        if column is not None:
            name = self.header[column]
            place += f", column {quoted(name) if name else column + 1}"
        return InputError(f"{place}: {cause}")
