"""Opens a data directory of either kind, to add a corpus or a stream to it."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from fairseq_aggmtl.storage.data import CORPORA, DataDirectory
from fairseq_aggmtl.storage.encoding_flags import EncodingFlags
from fairseq_aggmtl.storage.fairseq_corpus import decode_stream
from fairseq_aggmtl.storage.fairseq_data import (
    FairseqDirectory,
    align_with_model,
    open_data_directory,
    prepend_symbols,
)
from fairseq_aggmtl.storage.fairseq_dictionary import read_dictionary_file
from fairseq_aggmtl.storage.fairseq_encoding import (
    apply_encoding_flags,
    check_raw_text_support,
    find_raw_text_error,
)
from fairseq_aggmtl.tokenization.tokenizer import DICTIONARY, Tokenizer
from fairseq_aggmtl.utils.atomic import lock_path, make_directory, write_text


def open_raw_text_directory(
    path: Path,
    *,
    ja_dict: str | None = None,
    flags: EncodingFlags | None = None,
    get_model_tokenizer: Callable[[], Tokenizer] | None = None,
) -> DataDirectory:
    """A directory whose tokenizer encodes raw text.

    For one of fairseq-preprocess that stores no text encoding, ``flags`` give it, or else a model.
    """
    data = open_data_directory(path, ja_dict=ja_dict)
    if not isinstance(data, FairseqDirectory):
        return data
    if get_model_tokenizer and find_raw_text_error(data.tokenizer):
        data = align_with_model(data, get_model_tokenizer(), may_extend=True)
    tokenizer = apply_encoding_flags(data, flags or EncodingFlags())
    check_raw_text_support(tokenizer, path)
    return replace(data, tokenizer=tokenizer)


def open_directory_for_adding(path: Path, **options: Any) -> DataDirectory:
    """``options`` are those of ``open_raw_text_directory``."""
    data = open_raw_text_directory(path, **options)
    if not isinstance(data, FairseqDirectory):
        return data
    # The merged dictionary changes with the shards and streams. Added corpora share this one,
    # which only grows.
    dictionary_path = data.path / CORPORA / DICTIONARY
    make_directory(dictionary_path.parent)
    with lock_path(dictionary_path, wait=True):
        if dictionary_path.exists():
            data = prepend_symbols(data, read_dictionary_file(dictionary_path).counts, {})
        write_text(dictionary_path, data.tokenizer.files[DICTIONARY])
    for corpus in data.fairseq_corpora.values():
        if corpus.record.role == "test":  # whose sentences no added corpus may have
            for lang in data.dictionaries.keys() & corpus.prefixes.keys():
                corpus.rebuilt_lines[lang] = list(decode_stream(corpus, lang, data.tokenizer))
    return data
