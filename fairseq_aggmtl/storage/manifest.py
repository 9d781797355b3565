"""The files that data directories, runs and exports share: a manifest and the tokenizer."""

import hashlib
import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fairseq_aggmtl.tokenization.external_tokenizer import load_tokenizer
from fairseq_aggmtl.tokenization.tokenizer import DICTIONARY, FILES, Tokenizer, TokenizerFileError
from fairseq_aggmtl.tokenization.validate_files import validate_consistency, validate_syntax
from fairseq_aggmtl.utils.atomic import write_directory_atomically, write_text
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.schema import Field, Schema, SchemaError

FORMAT = 2
DATA_MANIFEST = "data.json"
RUN_MANIFEST = "run.json"
EXPORT_MANIFEST = "export.json"
CHECKSUMS = "checksums.json"
_PENDING_TOKENIZER = ".tokenizer"  # a complete copy of the new files, while they replace the old

_CHECKSUMS_SCHEMA = Schema(Field("sha256", "checksums", dict[str, str]))
LFS_POINTER_PREFIX = b"version https://git-lfs."


def write_record(path: Path, fields: Mapping[str, Any]) -> None:
    write_text(path, json.dumps({"format": FORMAT, **fields}, ensure_ascii=False, indent=2) + "\n")


def read_record(path: Path, schema: Schema | None = None) -> dict[str, Any]:
    """The record's values: by attribute name if there is a ``schema``, and otherwise by key."""
    with report_damage(path):
        record = strip_format_number(json.loads(_read_stored_file(path)), path)
        return schema.decode_record(record) if schema else record


def strip_format_number(record: Mapping[str, Any], location: Path | str) -> dict[str, Any]:
    with report_damage(location):
        if not isinstance(record, Mapping) or type(record.get("format")) is not int:
            raise SchemaError("no format number")
    if record["format"] > FORMAT:
        raise UserError(
            f"{location} is in format {record['format']}, newer than this version's format "
            f"{FORMAT}; upgrade fairseq_aggmtl"
        )
    return {key: value for key, value in record.items() if key != "format"}


@contextmanager
def report_damage(path: Path | str) -> Iterator[None]:
    """Convert an error in parsing ``path`` into a ``UserError`` that names the file."""
    try:
        yield
    except (ValueError, EOFError) as error:
        raise UserError(f"{path} is damaged ({error}); restore it from a copy") from None


def write_tokenizer(directory: Path, tokenizer: Tokenizer) -> None:
    for name, text in tokenizer.files.items():
        write_text(directory / name, text)
    checksums = {name: _compute_checksum(text) for name, text in tokenizer.files.items()}
    write_record(directory / CHECKSUMS, {"sha256": checksums})


def replace_tokenizer(directory: Path, tokenizer: Tokenizer) -> None:
    """Replace all the files at once, for a reader. The caller holds a lock on ``directory``."""
    pending, applied = directory / _PENDING_TOKENIZER, directory / f"{_PENDING_TOKENIZER}.applied"

    def apply_pending() -> None:
        write_tokenizer(directory, read_tokenizer(pending))
        shutil.rmtree(applied, ignore_errors=True)
        shutil.rmtree(pending.rename(applied))

    if pending.exists():  # left by a killed command
        apply_pending()
    with write_directory_atomically(pending) as partial:
        write_tokenizer(partial, tokenizer)
    apply_pending()


def read_tokenizer(directory: Path, *, ja_dict: str | None = None) -> Tokenizer:
    """Load the tokenizer files, and verify them."""
    if (directory / _PENDING_TOKENIZER).exists():
        directory /= _PENDING_TOKENIZER
    files = {}
    for name in FILES:
        if (directory / name).exists():
            with report_damage(directory / name):
                # Git can convert the line endings. No token contains a CR.
                files[name] = _read_stored_file(directory / name).decode().replace("\r\n", "\n")
    try:
        if (directory / CHECKSUMS).exists():
            checksums = read_record(directory / CHECKSUMS, _CHECKSUMS_SCHEMA)["checksums"]
            return load_tokenizer(_select_verified_files(files, checksums), ja_dict=ja_dict)
        validate_syntax(files)
        tokenizer = load_tokenizer(files, ja_dict=ja_dict)
        validate_consistency(tokenizer)
        _verify_fingerprint(directory, tokenizer)
        return tokenizer
    except TokenizerFileError as error:
        raise TokenizerFileError(str(directory / error.file_name), error.reason) from None


def _read_stored_file(path: Path) -> bytes:
    content = path.read_bytes()
    if content.startswith(LFS_POINTER_PREFIX):
        raise UserError(f"{path} is a Git LFS pointer, not the file itself; run `git lfs pull`")
    return content


def _compute_checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _select_verified_files(
    files: Mapping[str, str], checksums: Mapping[str, str]
) -> dict[str, str]:
    for name, checksum in checksums.items():
        if name not in files:
            raise TokenizerFileError(name, "it is missing")
        if _compute_checksum(files[name]) != checksum:
            raise TokenizerFileError(name, f"its SHA-256 differs from the one in {CHECKSUMS}")
    return {name: files[name] for name in checksums}


def _verify_fingerprint(directory: Path, tokenizer: Tokenizer) -> None:
    """Runs and exports of format 1 record the fingerprint of their dictionary."""
    for name in (RUN_MANIFEST, EXPORT_MANIFEST):
        if (directory / name).exists():
            record = read_record(directory / name)
            run = record.get("run", record)
            if isinstance(run, dict) and run.get("dictionary") not in (None, tokenizer.fingerprint):
                raise TokenizerFileError(DICTIONARY, f"it differs from the fingerprint in {name}")
