"""Reading a text file or standard input, which may be compressed, in lines or chunks."""

import bz2
import codecs
import gzip
import io
import lzma
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fairseq_aggmtl.utils.errors import UserError

MAX_SENTENCE = 50_000  # characters in a line of text or a table's cell
CHUNK_LENGTH = 1 << 16  # characters
STDIN = Path("-")
COMPRESSED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}

# What Windows writes under these names is the larger set.
_SUPERSETS = {"utf-8": "utf-8-sig", "shift_jis": "cp932", "gb2312": "gb18030", "gbk": "gb18030"}


def describe_path(path: Path) -> str:
    return "standard input" if path == STDIN else str(path)


def get_content_suffix(path: Path) -> str:
    """The suffix that says what a file holds: ``.tsv`` for ``corpus.TSV.gz``."""
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSED else path).suffix.lower()


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    if path != STDIN and (not path.exists() or path.is_dir()):
        raise UserError(
            f"{path} {'is a directory' if path.is_dir() else 'does not exist'}; name a file"
        )
    opener = COMPRESSED.get(path.suffix.lower(), open)
    with (
        open(sys.stdin.fileno(), "rb", closefd=False)
        if path == STDIN
        else opener(path, "rb") as file
    ):
        yield file


@contextmanager
def report_read_errors(get_location: Callable[[], str]) -> Iterator[None]:
    """Report a compressed file that cannot be read to its end."""
    try:
        yield
    except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
        raise UserError(f"{get_location()}: the file is damaged or truncated ({error})") from None


def read_lines(
    path: Path, encoding: str | None = None, *, limit: int = MAX_SENTENCE, lang: str | None = None
) -> Iterator[str]:
    """Lines without their ends. Only a line feed ends one; a stray CR or NUL becomes a space.

    ``lang`` is given for one file of a pair, whose encoding is set with ``--encoding LANG=NAME``.
    """
    number = 1

    def get_location() -> str:
        return f"{describe_path(path)}, line {number:,}"

    with _open_text(path, encoding, get_location, lang) as text:
        while raw := text.readline(limit + 3):
            line = raw.rstrip("\r\n")
            if number == 1 and not raw.endswith("\n") and raw.count("\r") > 1:
                raise UserError(
                    f"{describe_path(path)} ends its lines with CR alone; save it with LF"
                )
            if len(line) > limit or len(raw) > limit + 2:
                raise UserError(
                    f"{get_location()} is over {limit:,} characters; put one sentence a line"
                )
            line.encode()  # fails on the surrogates that stand for undecodable bytes
            yield _clean_line(line) if "\r" in line or "\0" in line or "\ufeff" in line else line
            number += 1


def read_chunks(path: Path, encoding: str | None) -> Iterator[str]:
    """The decoded text in chunks, for formats whose lines can be of any length."""
    number = 1
    with _open_text(path, encoding, lambda: f"{describe_path(path)}, line {number:,}") as text:
        while chunk := text.read(CHUNK_LENGTH):
            try:
                chunk.encode()
            except UnicodeEncodeError as error:
                number += chunk.count("\n", 0, error.start)
                raise
            _check_not_utf16(chunk)
            yield chunk
            number += chunk.count("\n")


@contextmanager
def _open_text(
    path: Path, encoding: str | None, get_location: Callable[[], str], lang: str | None = None
) -> Iterator[io.TextIOWrapper]:
    with open_bytes(path) as binary, report_read_errors(get_location):
        codec = _select_codec(binary.peek(3), encoding)
        try:
            yield io.TextIOWrapper(binary, codec, errors="surrogateescape", newline="\n")
        except UnicodeError:
            raise UserError(
                f"{get_location()} is not {encoding or codec.removesuffix('-sig').upper()} text; "
                f"give its encoding with --encoding {f'{lang}=' if lang else ''}NAME (such as "
                "cp932 for Shift_JIS, euc-jp, gb18030 or utf-16-le), or save all files as UTF-8"
            ) from None


def _select_codec(head: bytes, encoding: str | None) -> str:
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if head.startswith(codecs.BOM_UTF8) or not encoding:
        return "utf-8-sig"
    try:
        "".encode(encoding)  # unlike codecs.lookup, rejects codecs such as hex
    except (LookupError, UnicodeError):
        raise UserError(
            f"the encoding {encoding!r} is unknown; try --encoding cp932, euc-jp or gb18030"
        ) from None
    name = codecs.lookup(encoding).name
    return _SUPERSETS.get(name, name)


def _check_not_utf16(text: str) -> None:
    if text.count("\0") > max(3, len(text) // 3):  # UTF-16 read as UTF-8
        raise UnicodeError


def _clean_line(line: str) -> str:
    _check_not_utf16(line)
    # Concatenated files have a byte order mark at the start of each part.
    return line.removeprefix("\ufeff").replace("\r", " ").replace("\0", " ")
