"""Finding the train, dev and test parts of a corpus that is given as a directory."""

from pathlib import Path

from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE
from fairseq_aggmtl.readers.formats import TABLE_SUFFIXES
from fairseq_aggmtl.readers.prefix import list_prefix_files, list_prefix_languages
from fairseq_aggmtl.readers.text_files import get_content_suffix
from fairseq_aggmtl.utils.errors import UserError

_FILE_NAMES = {"train": ("train",), "dev": ("dev", "valid", "validation"), "test": ("test",)}


def find_corpus_parts(corpus: Path, required_split: str = "train") -> dict[str, Path]:
    """By split, a prefix or a table. A ``corpus`` that is no directory is ``required_split``."""
    if not corpus.is_dir() or STEMMED_LANGUAGE in list_prefix_languages(corpus):
        return {required_split: corpus}
    parts = {}
    for split, names in _FILE_NAMES.items():
        if path := next(filter(None, (_find_part(corpus / name) for name in names)), None):
            parts[split] = path
    if required_split not in parts:
        raise UserError(
            f"the directory {corpus} has neither {required_split}.{STEMMED_LANGUAGE} nor a table "
            f"such as {required_split}.tsv; give a table, or the PREFIX of its files"
        )
    return parts


def _find_part(prefix: Path) -> Path | None:
    if STEMMED_LANGUAGE in list_prefix_languages(prefix):
        return prefix
    files = list_prefix_files(prefix).values()
    tables = [path for path in files if get_content_suffix(path) in TABLE_SUFFIXES]
    if len(tables) > 1:
        raise UserError(
            f"{prefix.parent} has both {tables[0].name} and {tables[1].name}; "
            "give the files themselves to --train, --dev and --test"
        )
    return next(iter(tables), None)
