"""Decides whether this package's tokenizer or a user's own encoded a directory's text."""

import hashlib
import json
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE, get_language
from fairseq_aggmtl.languages.scripts import looks_tokenized
from fairseq_aggmtl.languages.tokens import SPACE, STEM, join_subwords
from fairseq_aggmtl.readers.text_files import read_lines
from fairseq_aggmtl.storage.data import Corpus, DataDirectory
from fairseq_aggmtl.storage.encoding_flags import NATIVE_TOKENIZER, EncodingFlags
from fairseq_aggmtl.storage.fairseq_corpus import list_sample_indices, sample_sentences
from fairseq_aggmtl.storage.pipeline_fitting import (
    FLAG_ADVICE,
    fit_pipeline,
    has_sentencepiece_symbols,
    list_samples,
)
from fairseq_aggmtl.tokenization.external_tokenizer import ExternalTokenizer, load_tokenizer
from fairseq_aggmtl.tokenization.pipeline import SUBWORD_NMT, Pipeline, format_pipeline
from fairseq_aggmtl.tokenization.subwords import format_codes, parse_codes
from fairseq_aggmtl.tokenization.tokenizer import CODES, PIPELINE, SETTINGS, UNK, Tokenizer
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.progress import print_note

_MIN_MATCHING_SHARE = 0.99
# Moses' escapes and SentencePiece's word starts, which `aggmtl tokenize` never produces.
_EXTERNAL_SYMBOL = re.compile(f"&(apos|quot|amp);|@-@|{SPACE}.")


def detect_encoding(data: DataDirectory, *, has_joined_dictionary: bool) -> Tokenizer:
    """The tokenizer of a fairseq-preprocess directory, as far as its files alone determine it."""
    tokenizer = data.tokenizer
    if (data.path / CODES).exists():
        tokenizer = _add_subword_codes(tokenizer, data.path / CODES)
    if _matches_native_tokens(tokenizer, data.corpora.values()):
        return tokenizer
    stored = Pipeline(has_joined_dictionary=has_joined_dictionary)
    return _attach_pipeline(
        DataDirectory(data.path, tokenizer, data.corpora), EncodingFlags(), stored
    )


def apply_encoding_flags(data: DataDirectory, flags: EncodingFlags) -> Tokenizer:
    """The tokenizer of ``data`` under ``flags``. A run stores it, and so needs them no more."""
    tokenizer, name = data.tokenizer, flags.tokenizer
    has_native_subwords = flags.scheme in (None, "none", SUBWORD_NMT)
    if tokenizer.is_learned:
        if flags.bpe_name or name not in (None, NATIVE_TOKENIZER) or not has_native_subwords:
            raise UserError(
                f"{data.path} stores its own tokenizer and subword model; remove --tokenizer, "
                "--bpe, --post-process and the like"
            )
        return tokenizer
    if name == NATIVE_TOKENIZER:
        if symbol := _find_external_symbol(tokenizer):
            raise UserError(
                f"--tokenizer {name} does not match {data.path}: its dictionary contains "
                f"{symbol!r}; pass --tokenizer moses or --bpe sentencepiece"
            )
        if not has_native_subwords:
            raise UserError(f"--tokenizer {name} requires subword_nmt subwords, not {flags.scheme}")
    elif name or not has_native_subwords or has_external_encoding(tokenizer):
        stored = tokenizer.pipeline if isinstance(tokenizer, ExternalTokenizer) else Pipeline()
        return _attach_pipeline(data, flags, stored)
    if codes_path := flags.get_model_path(STEMMED_LANGUAGE):
        tokenizer = _add_subword_codes(tokenizer, codes_path)
    return _replace_pipeline(tokenizer, [], None)


def has_external_encoding(tokenizer: Tokenizer) -> bool:
    """Whether another tool than `aggmtl tokenize` tokenized the text."""
    # A run of format 1 has no mark, so only its dictionary can show that.
    return not tokenizer.is_learned and bool(
        tokenizer.pre_tokenizer.tokenized or _find_external_symbol(tokenizer)
    )


def find_input_error(tokenizer: Tokenizer, lang: str) -> str | None:
    """Why raw text of ``lang`` cannot be encoded, and the flag to pass."""
    if isinstance(tokenizer, ExternalTokenizer):
        return tokenizer.pipeline.get_rules(lang).input_error
    return FLAG_ADVICE if has_external_encoding(tokenizer) else None


def find_raw_text_error(tokenizer: Tokenizer) -> str | None:
    """Why raw text cannot be both encoded and decoded in each language, and the flag to pass."""
    reasons = [
        find_input_error(tokenizer, lang) for lang in (STEMMED_LANGUAGE, *tokenizer.languages)
    ]
    if isinstance(tokenizer, ExternalTokenizer):
        reasons.append(tokenizer.pipeline.unknown_reason)
    return next(filter(None, reasons), None)


def check_raw_text_support(tokenizer: Tokenizer, name: Path | str, lang: str | None = None) -> None:
    """Without ``lang``, every language must be encoded and decoded."""
    if reason := find_input_error(tokenizer, lang) if lang else find_raw_text_error(tokenizer):
        raise UserError(
            f"{name} has a fairseq-preprocess dictionary, and cannot process raw text: {reason}"
        )


def note_undecoded_output(tokenizer: Tokenizer) -> None:
    if isinstance(tokenizer, ExternalTokenizer) and (reason := tokenizer.pipeline.unknown_reason):
        print_note(f"the input and output are not raw text: {reason}")


def compute_pipeline_digest(tokenizer: Tokenizer) -> str | None:
    text = tokenizer.files.get(PIPELINE)
    return text and hashlib.sha256(text.encode()).hexdigest()[:16]


def _attach_pipeline(data: DataDirectory, flags: EncodingFlags, stored: Pipeline) -> Tokenizer:
    tokenizer = data.tokenizer
    # This mark lists the streams in which the user's own tool, not the text, put the word spaces.
    if not (streams := list(tokenizer.pre_tokenizer.tokenized)):
        languages = (STEMMED_LANGUAGE, *tokenizer.languages)
        streams = [*(lang for lang in languages if _is_segmented(data, lang)), STEM]
        tokenizer = _replace_pipeline(tokenizer, streams, None)
    pipeline = fit_pipeline(DataDirectory(data.path, tokenizer, data.corpora), flags, stored)
    return tokenizer if pipeline is stored else _replace_pipeline(tokenizer, streams, pipeline)


def _replace_pipeline(
    tokenizer: Tokenizer, tokenized_streams: list[str], pipeline: Pipeline | None
) -> Tokenizer:
    settings = json.loads(tokenizer.files[SETTINGS])
    settings["analyser"]["tokenized"] = tokenized_streams
    files = {name: text for name, text in tokenizer.files.items() if name != PIPELINE}
    files[SETTINGS] = json.dumps(settings, ensure_ascii=False, indent=2) + "\n"
    if pipeline:
        files[PIPELINE] = format_pipeline(pipeline)
    return load_tokenizer(files, ja_dict=tokenizer.pre_tokenizer.ja_dict)


def _add_subword_codes(tokenizer: Tokenizer, path: Path) -> Tokenizer:
    codes = format_codes(parse_codes("\n".join(read_lines(path))))
    return load_tokenizer(tokenizer.files | {CODES: codes}, ja_dict=tokenizer.pre_tokenizer.ja_dict)


def _find_external_symbol(tokenizer: Tokenizer) -> str | None:
    return next(filter(_EXTERNAL_SYMBOL.match, tokenizer.symbols), None)


def _matches_native_tokens(tokenizer: Tokenizer, corpora: Iterable[Corpus]) -> bool:
    """Whether `aggmtl tokenize` reproduces both languages' tokens from the stored raw text."""
    matches: dict[str, list[bool]] = {lang: [] for lang in (STEMMED_LANGUAGE, *tokenizer.languages)}
    if _find_external_symbol(tokenizer):
        return False
    for corpus in corpora:
        for lang, results in matches.items():
            if lang in corpus.prefixes and (lines := corpus.read_raw_lines(lang)):
                sample = zip(
                    list_sample_indices(corpus), sample_sentences(corpus, lang), strict=True
                )
                results += [
                    join_subwords(tokenizer.get_subwords(ids))
                    == tokenizer.pre_tokenizer.analyze(lines[index], lang)[lang]
                    for index, ids in sample
                    if UNK not in ids
                ]
    return all(results and np.mean(results) >= _MIN_MATCHING_SHARE for results in matches.values())


def _is_segmented(data: DataDirectory, lang: str) -> bool:
    if get_language(lang).has_spaces:
        return False
    is_sentencepiece = has_sentencepiece_symbols(data.tokenizer)
    if not (samples := list_samples(data, lang)):
        return not is_sentencepiece
    if is_sentencepiece:
        return looks_tokenized("".join(each).replace(SPACE, " ") for each in samples[0])
    return looks_tokenized(" ".join(join_subwords(each)) for each in samples[0])
