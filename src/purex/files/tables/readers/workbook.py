"""The rows of one sheet of an xlsx workbook."""

from __future__ import annotations

import io
import posixpath
import re
import shlex
import zipfile
import zlib
from xml.etree import ElementTree
from xml.parsers import expat

from purex import limits
from purex.errors import InputError
from purex.files.tables.cells import as_cell, folded, hint, listed, quoted
from purex.files.tables.readers.grid import HEAD_LINES, filled
from purex.files.text import open_bytes
from purex.paths import FilePath, shown

#: The most cells in the rectangle that a sheet spans, all of which calamine allocates.
MAX_CELLS = 20_000_000

# An xlsx file begins as a zip archive does. An xls file, or one with a password, begins as
# Microsoft's compound files do.
_ZIP_START = b"PK\x03\x04"
_COMPOUND_FILE_START = b"\xd0\xcf\x11\xe0"
# Reading a damaged archive, or damaged XML within it, raises one of these.
_DAMAGE = (zipfile.BadZipFile, zlib.error, ElementTree.ParseError, expat.ExpatError, EOFError)
# A cell's address is its column in letters and then its row, as in AB12.
_ADDRESS = re.compile(r"([A-Z]+)(\d+)")
_LETTERS_IN_ALPHABET = 26


def is_workbook(path: FilePath) -> bool:
    """Whether a file is a zip archive, as xlsx is, whatever its name says."""
    with open_bytes(path) as file:
        start = file.read(len(_ZIP_START))
    if start == _COMPOUND_FILE_START:
        raise InputError(
            f"{shown(path)} is an old xls workbook, or has a password. "
            "Save it as xlsx without a password, or as CSV."
        )
    return start == _ZIP_START


def read_sheet(path: FilePath, sheet: str | int | None) -> tuple[str, list[list[str]]]:
    """What to call the chosen sheet, or else the only visible one with a table; and its rows."""
    import python_calamine

    with open_bytes(path) as file:
        data = file.read()
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(part.file_size for part in archive.infolist()) > limits.MAX_FILE_BYTES:
                raise InputError(
                    f"{shown(path)} unpacks to over {limits.MAX_FILE_BYTES:,} bytes, the limit."
                )
            parts = _sheet_parts(archive)
            book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
            if sheet is None:
                visible = python_calamine.SheetVisibleEnum.Visible
                names = [each.name for each in book.sheets_metadata if each.visible == visible]
            else:
                names = [_find_sheet(sheet, book.sheet_names, path)]
            sheets = {}
            for name in names:
                scan = _SheetScan(archive, parts[name], f"{shown(path)}, sheet {quoted(name)}")
                cells = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
                sheets[name] = scan.marked([[as_cell(cell) for cell in row] for row in cells])
    except InputError:
        raise
    except (*_DAMAGE, KeyError, ValueError, RuntimeError, python_calamine.CalamineError):
        raise InputError(
            f"{shown(path)} is not an xlsx workbook, or is damaged. Save it as xlsx or CSV."
        ) from None

    tables = [name for name, rows in sheets.items() if _holds_table(rows)]
    if len(tables) > 1:
        raise InputError(
            f"{shown(path)} has tables on several sheets: {listed(tables)}. "
            "Add one of these:" + "".join(f"\n    --sheet={shlex.quote(name)}" for name in tables)
        )
    if not sheets:
        raise InputError(f"{shown(path)} has no visible sheet.")
    name = tables[0] if tables else max(sheets, key=lambda name: len(sheets[name]))
    return f"{shown(path)}, sheet {quoted(name)}", sheets[name]


def _find_sheet(sheet: str | int, names: list[str], path: FilePath) -> str:
    """The name of the sheet that is given by its name, or by its number from 1."""
    wanted = str(sheet)
    for name in names:
        if isinstance(sheet, str) and folded(name) == folded(wanted):
            return name
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise InputError(f"{shown(path)} has no sheet {quoted(wanted)}. {hint(wanted, names)}")


def _holds_table(rows: list[list[str]]) -> bool:
    """Whether at least two of the first rows have at least two filled cells."""
    return sum(filled(cells) > 1 for cells in rows[:HEAD_LINES]) > 1


def _sheet_parts(archive: zipfile.ZipFile) -> dict[str, str]:
    """The member of the archive that holds each sheet."""
    targets = {
        link.attrib["Id"]: posixpath.join("/xl", link.attrib["Target"])
        for link in ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    }
    return {
        sheet.attrib["name"]: posixpath.normpath(targets[value]).lstrip("/")
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        for key, value in sheet.attrib.items()
        if key.endswith("}id")
    }


class _SheetScan:
    """What calamine does not tell about a sheet.

    It gives errors such as #DIV/0! and formulas that were never calculated as empty cells, which
    would pass for gaps. It also allocates the whole rectangle up to the farthest cell.
    """

    def __init__(self, archive: zipfile.ZipFile, part: str, name: str) -> None:
        self._name = name
        self._faults: dict[tuple[int, int], str] = {}
        # The parser is at this cell, counting from 1, and within this tag.
        self._row = 0
        self._column = 0
        self._cell_type = ""
        self._tag = ""
        # The cells with content so far span this rectangle.
        self._height = 0
        self._width = 0
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler = self._start
        parser.CharacterDataHandler = self._characters
        with archive.open(part) as file:
            parser.ParseFile(file)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        """Follow an opening tag: a row, a cell (c), or its value (v), text (is) or formula (f)."""
        self._tag = tag = tag.rpartition(":")[2]
        if tag == "row":
            self._row = int(attributes.get("r", self._row + 1))
            self._column = 0
        elif tag == "c":
            self._cell_type = attributes.get("t", "n")
            self._column += 1
            if address := _ADDRESS.fullmatch(attributes.get("r", "")):
                self._row = int(address[2])
                self._column = 0
                for letter in address[1]:
                    self._column = _LETTERS_IN_ALPHABET * self._column + ord(letter) - ord("A") + 1
        elif tag in ("v", "is", "f"):
            self._height = max(self._height, self._row)
            self._width = max(self._width, self._column)
            if self._height * self._width > MAX_CELLS:
                raise InputError(
                    f"{self._name} spans {self._height:,} rows and {self._width:,} columns; "
                    f"the limit is {MAX_CELLS:,} cells. Delete stray cells, or save it as CSV."
                )
            # A formula is a fault until its result is seen. One of type "str" may give empty text.
            if tag == "f" and self._cell_type != "str":
                self._faults[self._row, self._column] = "=(a formula with no saved result)"

    def _characters(self, text: str) -> None:
        """Follow the content of a tag. The value of a cell of type "e" is an error's name."""
        if self._tag == "v" and text.strip():
            if self._cell_type == "e":
                self._faults[self._row, self._column] = text
            else:
                self._faults.pop((self._row, self._column), None)

    def marked(self, rows: list[list[str]]) -> list[list[str]]:
        """The rows, with a description in each faulty cell."""
        for (line, column), fault in self._faults.items():
            rows.extend([] for _ in range(line - len(rows)))
            cells = rows[line - 1]
            cells.extend([""] * (column - len(cells)))
            cells[column - 1] = fault
        return rows
