"""Streaming the elements of an XML document in bounded memory."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from fairseq_aggmtl.utils.errors import UserError

MAX_RECORD_LENGTH = 2_000_000  # characters
MAX_GAP_LENGTH = 50_000_000  # characters between records; an XLIFF file can embed its original
MAX_GAP_ELEMENTS = 1_000_000
_MAX_ENTITY_LENGTH = 100

INVALID_CHARACTER = "\ufdd0"  # a noncharacter, which replaces a reference to a surrogate

# XML 1.0 forbids these, literal or as references, but translation tools write them.
_CONTROL_BYTES = bytes(set(range(0x20)) - set(b"\t\n\r"))
_CONTROL_TO_SPACE = bytes.maketrans(_CONTROL_BYTES, b" " * len(_CONTROL_BYTES))
_FORBIDDEN_CODE_POINTS = frozenset({*_CONTROL_BYTES, 0xFFFE, 0xFFFF})
# A superset of the references to those and to surrogates, which excludes most CJK references.
_SUSPECT_REFERENCE = re.compile(
    rb"&#(?:x0*(1?[0-9A-Fa-f]|[DFdf][0-9A-Fa-f]{3})|0*([12]?\d|3[01]|[56]\d{4}));"
)
_MAX_REFERENCE_LENGTH = 16


def iterate_elements(
    chunks: Iterable[str],
    location: str,
    record_tags: Collection[str],
    context_tags: Collection[str] = (),
) -> Iterator[tuple[int, Element]]:
    """The line number and element of each record, in document order.

    A record is an element named in ``record_tags``, with its descendants. One named in
    ``context_tags`` is yielded at its start tag, with attributes only. Tags have no namespace.
    """
    parser = _RecordParser(location, record_tags, context_tags)
    for data, length in _encode_chunks(chunks):
        yield from parser.parse_chunk(data, length)
    yield from parser.parse_chunk(b"", 0, is_final=True)


def _encode_chunks(chunks: Iterable[str]) -> Iterator[tuple[bytes, int]]:
    """UTF-8 without forbidden characters, and the number of characters read for each chunk."""
    tail = b""
    for chunk in chunks:
        data = chunk.replace("\ufffe", " ").replace("\uffff", " ").encode()
        data = _SUSPECT_REFERENCE.sub(_replace_reference, tail + data.translate(_CONTROL_TO_SPACE))
        # A reference can span two chunks.
        yield data[:-_MAX_REFERENCE_LENGTH], len(chunk)
        tail = data[-_MAX_REFERENCE_LENGTH:]
    yield tail, 0


def _replace_reference(match: re.Match[bytes]) -> bytes:
    code_point = int(match[1], 16) if match[1] else int(match[2])
    if 0xD800 <= code_point <= 0xDFFF:
        return INVALID_CHARACTER.encode()
    return b" " if code_point in _FORBIDDEN_CODE_POINTS else match[0]


class _RecordParser:
    """Builds a tree for one record at a time, and discards everything outside records."""

    def __init__(
        self, location: str, record_tags: Collection[str], context_tags: Collection[str]
    ) -> None:
        self._location, self._record_tags, self._context_tags = location, record_tags, context_tags
        self._elements: list[tuple[int, Element]] = []
        self._builder = TreeBuilder()
        self._record: Element | None = None
        self._record_line = 1
        self._length = self._gap_element_count = 0  # since a record last started or ended
        self._parser = expat.ParserCreate("utf-8")  # overrides the declaration: input is decoded
        self._parser.buffer_text = True
        self._parser.StartElementHandler = self._start_outside_record
        self._parser.EntityDeclHandler = self._check_entity
        self._parser.SkippedEntityHandler = lambda name, _: self._raise_error(
            f"bad XML (undefined entity &{name};); replace it with the character"
        )

    def parse_chunk(
        self, data: bytes, length: int, *, is_final: bool = False
    ) -> list[tuple[int, Element]]:
        self._length += length
        try:
            self._parser.Parse(data, is_final)
        except expat.ExpatError as error:
            cause = expat.ErrorString(error.code)
            self._raise_error(f"bad XML ({cause}); correct it, or export the file again")
        if self._record is not None and self._length > MAX_RECORD_LENGTH:
            raise UserError(
                f"{self._location}, line {self._record_line:,}: <{self._record.tag}> is over "
                f"{MAX_RECORD_LENGTH:,} characters; split or remove it"
            )
        if self._length > MAX_GAP_LENGTH or self._gap_element_count > MAX_GAP_ELEMENTS:
            self._raise_error(
                f"over {MAX_GAP_LENGTH:,} characters or {MAX_GAP_ELEMENTS:,} elements have no "
                f"<{'> or <'.join(self._record_tags)}>; remove them"
            )
        elements, self._elements = self._elements, []
        return elements

    def _start_outside_record(self, name: str, attributes: dict[str, str]) -> None:
        tag = name.rpartition(":")[2]
        if tag not in self._record_tags:
            self._gap_element_count += 1
            if tag in self._context_tags:
                self._elements.append((self._parser.CurrentLineNumber, Element(tag, attributes)))
            return
        self._builder = TreeBuilder()
        self._record = self._builder.start(tag, attributes)
        self._record_line = self._parser.CurrentLineNumber
        self._length = self._gap_element_count = 0
        self._parser.StartElementHandler = self._builder.start
        self._parser.CharacterDataHandler = self._builder.data
        self._parser.EndElementHandler = self._end_inside_record

    def _end_inside_record(self, name: str) -> None:
        element = self._builder.end(name)
        if ":" in name:
            element.tag = name.rpartition(":")[2]
        if element is self._record:
            self._elements.append((self._record_line, element))
            self._record, self._length = None, 0
            self._parser.StartElementHandler = self._start_outside_record
            self._parser.CharacterDataHandler = self._parser.EndElementHandler = None

    def _check_entity(self, name: str, _is_parameter: bool, value: str | None, *_: object) -> None:
        if value is None or len(value) > _MAX_ENTITY_LENGTH or "&" in value or "<" in value:
            self._raise_error(
                f"bad XML (entity {name!r} is not plain text of at most {_MAX_ENTITY_LENGTH} "
                "characters); replace it with its text"
            )

    def _raise_error(self, message: str) -> NoReturn:
        line = self._parser.CurrentLineNumber
        raise UserError(f"{self._location}, line {line:,}: {message}") from None
