"""Reads the output directories of ``fairseq-preprocess`` as one data directory."""

import functools
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE, list_languages
from fairseq_aggmtl.languages.scripts import KANA_PATTERN
from fairseq_aggmtl.languages.tokens import STEM
from fairseq_aggmtl.readers.text_files import read_lines
from fairseq_aggmtl.storage.data import (
    CORPORA,
    CORPUS_RECORD,
    CorpusRecord,
    DataDirectory,
    compute_streams_digest,
    read_corpus,
    read_data_directory,
)
from fairseq_aggmtl.storage.fairseq_corpus import (
    FairseqCorpus,
    Split,
    StreamFile,
    list_used_ids,
    open_stream_file,
)
from fairseq_aggmtl.storage.fairseq_dictionary import (
    PADDING_SYMBOL,
    DictionaryFile,
    append_symbols,
    merge_dictionaries,
    read_dictionary_file,
)
from fairseq_aggmtl.storage.fairseq_encoding import detect_encoding, find_raw_text_error
from fairseq_aggmtl.storage.manifest import DATA_MANIFEST, read_record, read_tokenizer
from fairseq_aggmtl.tokenization.external_tokenizer import (
    index_symbols,
    load_tokenizer,
    replace_encoding,
)
from fairseq_aggmtl.tokenization.pre_tokenizer import PreTokenizer
from fairseq_aggmtl.tokenization.tokenizer import DICTIONARY, SPECIAL_SYMBOLS, Tokenizer
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.schema import Field, Schema

STREAMS = "streams"  # has a subdirectory for each stream that this package added
STREAM_RECORD = "stream.json"

_STREAM_SCHEMA = Schema(
    # By split, the digest of the languages' streams to which the added one is line-aligned.
    Field("splits", "digests", dict[str, str]),
    Field("sources", "source_langs", list[str]),
)
_INDEX_FILE = re.compile(r"(?P<split>[^.]+)\.(?P<pair>[^.]+-[^.]+)\.(?P<name>[^.]+)\.idx")
_MIN_SHARED_SYMBOLS = 0.5  # below this share, a model is of another subword model


@dataclass(frozen=True)
class FairseqDirectory(DataDirectory):
    """``path`` is the first shard."""

    dictionaries: dict[str, DictionaryFile]  # the first shard's, by language
    source_lang: str  # the first in the names of the files
    ja_dict: str | None  # overrides any stored location of the MeCab dictionary

    @property
    def fairseq_corpora(self) -> dict[str, FairseqCorpus]:
        return {name: c for name, c in self.corpora.items() if isinstance(c, FairseqCorpus)}


def split_shards(path: Path) -> list[Path]:
    """As in fairseq, ``DIR1:DIR2`` names several directories."""
    return [path] if path.is_dir() else [Path(each) for each in str(path).split(os.pathsep) if each]


def is_fairseq_directory(path: Path) -> bool:
    first, *_ = split_shards(path) or [path]
    if (first / DATA_MANIFEST).exists():
        return False
    return any(first.glob("dict.*.txt")) or any(first.glob("*.*-*.*.idx"))


def open_data_directory(path: Path, *, ja_dict: str | None = None) -> DataDirectory:
    read = read_fairseq_directory if is_fairseq_directory(path) else read_data_directory
    return read(path, ja_dict=ja_dict)


def read_fairseq_directory(path: Path, *, ja_dict: str | None = None) -> FairseqDirectory:
    """The training splits of all shards are corpora. The first shard has the other splits."""
    shards = list(dict.fromkeys(split_shards(path)))
    first = shards[0]
    dictionaries = read_language_dictionaries(first)
    corpora = _read_shard(first, dictionaries, "")
    for number, shard in enumerate(shards[1:], start=2):
        if not (shard_corpora := _read_shard(shard, dictionaries, f"-shard{number}")):
            raise UserError(f"{shard} has no train split; run fairseq-preprocess with --trainpref")
        corpora |= shard_corpora
    corpora |= _read_added_corpora(first)

    stemmed, other = dictionaries.values()
    files = (file for c in corpora.values() if c.split for file in c.files.values())
    counts = append_symbols(
        merge_dictionaries(stemmed, other),
        (each.counts for each in dict.fromkeys(file.dictionary for file in files)),
    )
    ids_by_symbol = index_symbols([*SPECIAL_SYMBOLS, *counts])
    vocabularies = list_used_ids(corpora, ids_by_symbol)
    for lang, dictionary in dictionaries.items():
        if lang not in vocabularies or not stemmed.has_same_symbols(other):
            vocabularies.setdefault(lang, set()).update(dictionary.map_ids(ids_by_symbol).tolist())
    tokenizer = _create_tokenizer(list(dictionaries)[1], counts, vocabularies, ja_dict)
    source_lang = _find_source_language(first, dictionaries)
    data = FairseqDirectory(first, tokenizer, dict(corpora), dictionaries, source_lang, ja_dict)
    data = _replace_tokenizer(data, tokenizer)

    if stream_directories := _list_stream_directories(first):
        stored = read_tokenizer(stream_directories[0], ja_dict=ja_dict)
        return replace(data, tokenizer=replace_encoding(tokenizer, stored))
    is_joined = stemmed.has_same_symbols(other)
    return replace(data, tokenizer=detect_encoding(data, has_joined_dictionary=is_joined))


def read_language_dictionaries(directory: Path) -> dict[str, DictionaryFile]:
    """The stemmed language's dictionary, and then the other language's."""
    names = sorted(path.stem.removeprefix("dict.") for path in directory.glob("dict.*.txt"))
    names_by_language = {lang: name for name in names if (lang := find_language(name))}
    others = sorted(names_by_language.keys() - {STEMMED_LANGUAGE})
    if len(others) > 1:
        raise UserError(
            f"{directory} has dictionaries for {' and '.join(others)}, but a fairseq-preprocess "
            f"directory can have one language beside {STEMMED_LANGUAGE}; "
            "use `aggmtl prepare` for several"
        )
    if len(names_by_language) < 2:
        codes = [each.code for each in list_languages() if each.code != STEMMED_LANGUAGE]
        raise UserError(
            f"{directory} needs dict.{STEMMED_LANGUAGE}.txt and dict.LANG.txt for a known language "
            f"beside {STEMMED_LANGUAGE} (it has: {', '.join(names) or 'none'}); run "
            f"fairseq-preprocess with {STEMMED_LANGUAGE} and one of {', '.join(codes)}"
        )
    stemmed, other = (
        read_dictionary_file(directory / f"dict.{names_by_language[lang]}.txt")
        for lang in (STEMMED_LANGUAGE, *others)
    )
    if _compute_kana_share(other) > 0.02 > _compute_kana_share(stemmed):
        raise UserError(
            f"{other.path} has Japanese symbols and {stemmed.path} does not; "
            "are the dictionaries or the languages swapped?"
        )
    return {STEMMED_LANGUAGE: stemmed, others[0]: other}


def find_language(name: str) -> str | None:
    """The language of a name in fairseq's files and flags, such as ``ja``, ``jp`` or ``ja_XX``."""
    code = name.casefold().partition("_")[0]
    languages = sorted(list_languages(), key=lambda language: language.code != code)
    return next((each.code for each in languages if code in each.headings), None)


def align_with_model(
    data: DataDirectory, model_tokenizer: Tokenizer, *, may_extend: bool = False
) -> DataDirectory:
    """``data`` in the ids of a model, whose directory may have had other shards or streams.

    With ``may_extend``, the symbols that the model lacks follow its own. The result is ``data``
    itself if the model is not for its dictionaries.
    """
    if not isinstance(data, FairseqDirectory) or model_tokenizer.is_learned:
        return data
    symbols = {symbol for each in data.dictionaries.values() for symbol in each.counts}
    new_symbols = symbols.difference(model_tokenizer.symbols)
    new_count = sum(not PADDING_SYMBOL.fullmatch(symbol) for symbol in new_symbols)
    max_new_count = (1 - _MIN_SHARED_SYMBOLS) * len(symbols) if may_extend else 0
    if new_count > max_new_count or model_tokenizer.languages != data.tokenizer.languages:
        return data
    if may_extend:
        counts = get_symbol_counts(model_tokenizer)
        aligned = prepend_symbols(data, counts, model_tokenizer.target_vocabularies)
    else:
        aligned = _replace_tokenizer(data, model_tokenizer)
    source = data.tokenizer
    if find_raw_text_error(source):
        source = load_tokenizer(model_tokenizer.files, ja_dict=data.ja_dict)
    return replace(aligned, tokenizer=replace_encoding(aligned.tokenizer, source))


def prepend_symbols(
    data: FairseqDirectory, counts: Mapping[str, int], vocabularies: Mapping[str, Iterable[int]]
) -> FairseqDirectory:
    """``data`` with a dictionary that starts with ``counts``, whose ids ``vocabularies`` has."""
    tokenizer = data.tokenizer
    merged = append_symbols(counts, [get_symbol_counts(tokenizer)])
    ids_by_symbol = index_symbols([*SPECIAL_SYMBOLS, *merged])
    merged_vocabularies = {stream: set(ids) for stream, ids in vocabularies.items()}
    for stream, ids in tokenizer.target_vocabularies.items():
        symbols = (tokenizer.symbols[index] for index in ids[len(SPECIAL_SYMBOLS) :])
        merged_vocabularies.setdefault(stream, set()).update(
            map(ids_by_symbol.__getitem__, symbols)
        )
    extended = _create_tokenizer(tokenizer.languages[0], merged, merged_vocabularies, None)
    return _replace_tokenizer(data, replace_encoding(extended, tokenizer))


def get_symbol_counts(tokenizer: Tokenizer) -> dict[str, int]:
    pairs = list(zip(tokenizer.symbols, tokenizer.list_symbol_counts(), strict=True))
    return dict(pairs[len(SPECIAL_SYMBOLS) :])


def _create_tokenizer(
    lang: str,
    counts: Mapping[str, int],
    vocabularies: Mapping[str, Iterable[int]],
    ja_dict: str | None,
) -> Tokenizer:
    pre_tokenizer = PreTokenizer(ja_dict or PreTokenizer.ja_dict, truecase=False)
    return Tokenizer.create(
        [lang], pre_tokenizer, list(counts.items()), {STEM: [], **vocabularies}, merges=None
    )


def _replace_tokenizer(data: FairseqDirectory, tokenizer: Tokenizer) -> FairseqDirectory:
    ids_by_symbol = index_symbols(tokenizer.symbols)
    corpora = {name: c.map_to_dictionary(ids_by_symbol) for name, c in data.fairseq_corpora.items()}
    return replace(data, tokenizer=tokenizer, corpora=dict(corpora))


def _compute_kana_share(dictionary: DictionaryFile) -> float:
    return sum(map(bool, map(KANA_PATTERN.search, dictionary.counts))) / len(dictionary.counts)


def _list_index_files(directory: Path) -> list[re.Match[str]]:
    return list(filter(None, map(_INDEX_FILE.fullmatch, sorted(os.listdir(directory)))))


def _find_source_language(directory: Path, languages: Iterable[str]) -> str:
    for match in _list_index_files(directory):
        source, _, target = match["pair"].partition("-")
        if {find_language(source), find_language(target)} == set(languages):
            return str(find_language(source))
    return STEMMED_LANGUAGE


def _list_stream_directories(directory: Path) -> list[Path]:
    records = (directory / STREAMS).glob(f"[!.]*/{STREAM_RECORD}")
    return sorted((path.parent for path in records), key=lambda path: (path.name != STEM, path))


def _read_shard(
    directory: Path, first_dictionaries: Mapping[str, DictionaryFile], name_suffix: str
) -> dict[str, FairseqCorpus]:
    """A shard with a ``name_suffix`` is not the first, and gives only its training splits."""
    if not directory.is_dir():
        raise UserError(f"the shard {directory} is not a directory; check the path")
    read_dictionary = functools.cache(read_dictionary_file)
    files_by_split: dict[str, dict[str, StreamFile]] = {}
    for match in _list_index_files(directory):
        split, name = match["split"], match["name"]
        stream = STEM if name == STEM else find_language(name)
        is_used = not name_suffix or split.startswith("train")
        if not is_used or stream not in (*first_dictionaries, STEM):
            continue
        dictionary = first_dictionaries.get(stream, first_dictionaries[STEMMED_LANGUAGE])
        if (path := directory / f"dict.{name}.txt") != dictionary.path and path.exists():
            dictionary = read_dictionary(path)
        if stream not in (files := files_by_split.setdefault(split, {})):
            files[stream] = open_stream_file((directory / match[0]).with_suffix(""), dictionary)
    added_streams = [
        _AddedStream(
            path,
            read_dictionary(path / DICTIONARY),
            **read_record(path / STREAM_RECORD, _STREAM_SCHEMA),
        )
        for path in _list_stream_directories(directory)
    ]
    corpora = (
        _read_split(
            Split(directory, name), name_suffix, files, list(first_dictionaries), added_streams
        )
        for name, files in files_by_split.items()
    )
    return {corpus.name: corpus for corpus in corpora}


@dataclass(frozen=True)
class _AddedStream:
    directory: Path
    dictionary: DictionaryFile
    digests: dict[str, str]
    source_langs: list[str]  # of a user's task


def _read_split(
    split: Split,
    name_suffix: str,
    binarized: Mapping[str, StreamFile],
    languages: Sequence[str],
    added_streams: Iterable[_AddedStream],
) -> FairseqCorpus:
    is_training = split.name.startswith("train")
    for lang in languages:
        if is_training and lang not in binarized:
            raise UserError(
                f"{split.directory} has no {lang} side for {split.name}; binarize both languages"
            )
    files = {stream: binarized[stream] for stream in (*languages, STEM) if stream in binarized}
    # Without the added streams, so that a run from before they were added resumes.
    digest = compute_streams_digest(file.prefix for file in files.values())
    text_directories, task_sources = [split.directory], {}
    for added in added_streams:
        if added.digests.get(split.name) == digest:
            prefix = added.directory / split.name
            files[added.directory.name] = open_stream_file(prefix, added.dictionary)
            text_directories.insert(0, added.directory)
            task_sources[added.directory.name] = added.source_langs
        elif is_training:
            raise UserError(
                f"{split.name} was binarized after {added.directory} was made; remove that "
                "directory, and add its stream again"
            )
    texts = {
        lang: path
        for directory in text_directories
        for lang in languages
        if (path := directory / f"{split.name}.{lang}.txt").exists()
    }
    line_counts = {file.prefix.name: file.line_count for file in files.values()}
    line_counts |= {path.name: sum(1 for _ in read_lines(path)) for path in texts.values()}
    if len(set(line_counts.values())) > 1:
        counts = " but ".join(f"{name} has {count:,} lines" for name, count in line_counts.items())
        raise UserError(f"in {split.directory}, {counts}; they must be line-aligned")
    record = CorpusRecord(
        role="train" if is_training else "test",
        lines=max(line_counts.values()),
        streams=list(files),
        digest=digest,
        task_sources=task_sources,
    )
    name = "dev" if split.name == "valid" else split.name + name_suffix
    return FairseqCorpus(name, record, files, texts, split)


def _read_added_corpora(directory: Path) -> dict[str, FairseqCorpus]:
    corpora = {}
    read_dictionary = functools.cache(read_dictionary_file)
    for path in sorted((directory / CORPORA).glob(f"[!.]*/{CORPUS_RECORD}")):
        corpus, dictionary = (
            read_corpus(path.parent, {}),
            read_dictionary(path.parents[1] / DICTIONARY),
        )
        files = {key: open_stream_file(each, dictionary) for key, each in corpus.prefixes.items()}
        texts = {each.stem: each for each in path.parent.glob("*.txt")}
        corpora[corpus.name] = FairseqCorpus(corpus.name, corpus.record, files, texts, None)
    return corpora
