"""Finding each language's file of a corpus that is given as a prefix."""

import glob
from itertools import islice
from pathlib import Path

from fairseq_aggmtl.languages.registry import get_language, list_languages
from fairseq_aggmtl.readers.columns import SAMPLE_ROWS
from fairseq_aggmtl.readers.errors import MissingLanguageError
from fairseq_aggmtl.readers.headings import is_language_tag
from fairseq_aggmtl.readers.text_files import COMPRESSED, read_lines
from fairseq_aggmtl.readers.variants import list_variants, select_variant
from fairseq_aggmtl.utils.errors import UserError


def list_prefix_files(prefix: Path) -> dict[str, Path]:
    """Each file ``PREFIX.SUFFIX`` by its suffix. An uncompressed one hides a compressed one."""
    names = (path.name for path in prefix.parent.glob(f"{glob.escape(prefix.name)}.*"))
    files = {}
    for suffix in sorted({name.removeprefix(f"{prefix.name}.").split(".")[0] for name in names}):
        paths = (Path(f"{prefix}.{suffix}{compression}") for compression in ("", *COMPRESSED))
        if path := next(filter(Path.is_file, paths), None):
            files[suffix] = path
    return files


def list_prefix_languages(prefix: Path) -> list[str]:
    suffixes, codes = list_prefix_files(prefix), sorted(each.code for each in list_languages())
    return [code for code in codes if any(is_language_tag(suffix, code) for suffix in suffixes)]


def find_language_file(prefix: Path, lang: str, encoding: str | None) -> Path:
    """``PREFIX.TAG``, possibly compressed, where TAG is a BCP 47 tag such as zh or zh-Hans."""
    stream = get_language(lang).stream
    files = {
        tag: path for tag, path in list_prefix_files(prefix).items() if is_language_tag(tag, stream)
    }
    if not files:
        raise MissingLanguageError(
            f"{prefix}.{lang} does not exist; a corpus is a table, or the PREFIX of "
            f"one file for each language, such as PREFIX.{lang}"
        )
    tags = list(files)
    if len(tags) > 1 and list_variants(lang):
        samples = {
            tag: (tag, list(islice(read_lines(path, encoding, lang=stream), SAMPLE_ROWS)))
            for tag, path in files.items()
        }
        tags = select_variant(samples, lang, str(prefix))
    tags = next(([tag] for tag in (lang, stream) if tag in tags), tags)
    if len(tags) > 1:
        raise UserError(
            f"{' and '.join(str(files[tag]) for tag in tags)} are both {lang}; "
            f"rename the one to use to {prefix}.{stream}"
        )
    return files[tags[0]]
