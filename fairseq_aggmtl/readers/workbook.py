"""The cells of an xlsx workbook, Transitional or Strict OOXML.

openpyxl does not open Strict workbooks, and pads each row to its last styled cell. The two
variants differ in their namespaces, which ``iterate_elements`` ignores.
"""

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from xml.etree.ElementTree import Element

from fairseq_aggmtl.readers.columns import ERROR_CELL, NumberedCells
from fairseq_aggmtl.readers.text_files import CHUNK_LENGTH, open_bytes
from fairseq_aggmtl.readers.xml_stream import iterate_elements
from fairseq_aggmtl.utils.errors import UserError

FORMATTED_NUMBER = "date or formatted number"
UNCALCULATED_FORMULA = "formula without a value"

_MAX_UNPACKED_BYTES = 2 << 30
_MAX_COLUMNS = 16_384
_PLAIN_FORMAT_IDS = ("0", "49")  # General and Text
_ESCAPED_CHARACTER = re.compile("_x((?![Dd][89A-Fa-f])[0-9A-Fa-f]{4})_")


class UnusableCell(str):
    """A cell's stored value, where that is not the text that the sheet displays."""

    drop_reason: str

    def __new__(cls, value: str, drop_reason: str) -> "UnusableCell":
        cell = super().__new__(cls, value)
        cell.drop_reason = drop_reason
        return cell


def read_worksheets(path: Path) -> Iterator[tuple[str, Iterator[NumberedCells]]]:
    """Each worksheet's title and non-empty rows."""
    with open_bytes(path) as file:
        with _report_damage(path):
            workbook = _Workbook(zipfile.ZipFile(file), path)
        for title, part in workbook.sheet_parts:
            yield title, workbook.read_rows(part)


@contextmanager
def _report_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        OSError,
        LookupError,
        RuntimeError,
        ValueError,
    ) as error:
        raise UserError(
            f"{path} is damaged, encrypted or not an xlsx workbook ({error}); "
            "save it again as xlsx, without a password"
        ) from None


class _Workbook:
    def __init__(self, archive: zipfile.ZipFile, path: Path) -> None:
        self._archive, self._path = archive, path
        if sum(part.file_size for part in archive.infolist()) > _MAX_UNPACKED_BYTES:
            raise UserError(f"{path} unpacks to over 2 GiB; save it as CSV")
        workbook_part = dict(self._read_relationships("").values())["officeDocument"]
        relationships = self._read_relationships(workbook_part)
        self.sheet_parts = []
        for sheet in self._read_elements(workbook_part, "sheet"):
            ids = [value for name, value in sheet.items() if name.endswith(":id")]
            part_type, part = relationships[ids[0]]
            if part_type == "worksheet":
                self.sheet_parts.append((sheet.attrib["name"], part))
        parts = dict(relationships.values())
        self._strings = list(map(_join_runs, self._read_elements(parts.get("sharedStrings"), "si")))
        self._formatted_styles = self._find_formatted_styles(parts.get("styles"))

    def read_rows(self, part: str) -> Iterator[NumberedCells]:
        number = 0
        with _report_damage(self._path):
            for row in self._read_elements(part, "row"):
                number = int(row.get("r", number + 1))
                cells: list[str] = []
                index = -1
                for cell in row.findall("c"):
                    letters = cell.get("r", "").rstrip("0123456789")
                    index = _parse_column_letters(letters) if letters else index + 1
                    if len(cell) and (text := self._read_cell(cell)) is not None:
                        cells += [""] * (index + 1 - len(cells))
                        cells[index] = text
                    elif index == len(cells):  # a distant empty cell must not widen the row
                        cells.append("")
                if any(cells):
                    yield number, cells

    def _read_cell(self, cell: Element) -> str | None:
        cell_type, value = cell.get("t", "n"), cell.findtext("v")
        if (inline_string := cell.find("is")) is not None:
            return _join_runs(inline_string)
        if not value:
            formula = cell.findtext("f")
            if formula is None or (cell_type == "str" and value is not None):
                return None
            return UnusableCell(f"={formula}", UNCALCULATED_FORMULA)
        match cell_type:
            case "s":
                return self._strings[int(value)]
            case "b":
                return "TRUE" if value in ("1", "true") else "FALSE"
            case "e":
                return UnusableCell(value, ERROR_CELL)
            case "d":
                return UnusableCell(value, FORMATTED_NUMBER)
            case "n":
                text = f"{float(value):.15g}"  # a spreadsheet's precision
                is_formatted = int(cell.get("s", 0)) in self._formatted_styles
                return UnusableCell(text, FORMATTED_NUMBER) if is_formatted else text
        return _unescape_characters(value)

    def _find_formatted_styles(self, part: str | None) -> set[int]:
        """The indices of the cell styles that display a number other than as it is stored."""
        plain_ids = set(_PLAIN_FORMAT_IDS)
        format_ids: list[str] = []
        for element in self._read_elements(part, "numFmt", "xf", context_tag="cellXfs"):
            if element.tag == "cellXfs":
                format_ids.clear()  # the earlier ones are named styles, which cells do not index
            elif element.tag == "xf":
                format_ids.append(element.get("numFmtId", "0"))
            elif element.get("formatCode", "").lower() in ("general", "@"):
                plain_ids.add(element.attrib["numFmtId"])
        return {index for index, format_id in enumerate(format_ids) if format_id not in plain_ids}

    def _read_relationships(self, part: str) -> dict[str, tuple[str, str]]:
        """The type and target part of each relationship of ``part``, by id."""
        directory, name = posixpath.split(part)
        elements = self._read_elements(
            posixpath.join(directory, "_rels", f"{name}.rels"), "Relationship"
        )
        return {
            element.attrib["Id"]: (
                posixpath.basename(element.attrib["Type"]),
                posixpath.normpath(posixpath.join(directory, element.attrib["Target"])).lstrip("/"),
            )
            for element in elements
        }

    def _read_elements(
        self, part: str | None, *tags: str, context_tag: str = ""
    ) -> Iterator[Element]:
        if part is None:
            return
        with io.TextIOWrapper(self._archive.open(part), "utf-8-sig") as file:
            chunks = iter(partial(file.read, CHUNK_LENGTH), "")
            location = f"{self._path} ({part})"
            for _, element in iterate_elements(chunks, location, tags, (context_tag,)):
                yield element


def _join_runs(string: Element) -> str:
    """A rich-text string's text, without its phonetic guide (``rPh``)."""
    runs = [run.findtext("t", "") for run in string.findall("r")]
    return _unescape_characters(string.findtext("t", "") + "".join(runs))


def _unescape_characters(text: str) -> str:
    if "_x" not in text:
        return text
    return _ESCAPED_CHARACTER.sub(lambda match: chr(int(match[1], 16)), text)


@cache
def _parse_column_letters(letters: str) -> int:
    number = 0
    for letter in letters[:4].upper():
        number = 26 * number + ord(letter) - ord("A") + 1
    if not 1 <= number <= _MAX_COLUMNS:
        raise ValueError(f"invalid column {letters[:4]!r}")
    return number - 1
