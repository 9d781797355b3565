"""Derives a user's ``Pipeline`` from fairseq's flags, and checks it on a sample of the data.

The flags omit much: whether Japanese was segmented, Moses' options, lowercasing, and subword-nmt's
vocabulary filter. Each of these gets the value that best reproduces the sample.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import chain

from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE, get_language
from fairseq_aggmtl.languages.tokens import CONTINUES, SPACE
from fairseq_aggmtl.storage.data import DataDirectory
from fairseq_aggmtl.storage.encoding_flags import (
    MOSES,
    NATIVE_TOKENIZER,
    EncodingFlags,
    get_model_flag,
    read_subword_model,
)
from fairseq_aggmtl.storage.fairseq_corpus import sample_sentences
from fairseq_aggmtl.tokenization.pipeline import (
    CHARACTERS,
    SENTENCEPIECE,
    SUBWORD_NMT,
    LanguageRules,
    Pipeline,
)
from fairseq_aggmtl.tokenization.tokenizer import UNK, Tokenizer
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.progress import print_note

Sample = list[list[str]]  # the subwords or words of each sentence

FLAG_ADVICE = (
    "pass --tokenizer moses --bpe subword_nmt --bpe-codes FILE, or --bpe sentencepiece "
    f"--sentencepiece-model FILE, or --tokenizer {NATIVE_TOKENIZER} for the output of "
    "`aggmtl tokenize`"
)
# A pattern, the share of decoded lines above which it shows an encoding that was not inverted,
# and the flag that inverts it. Raw corpora match these patterns in a few lines.
_UNDECODED_PATTERNS = (
    (CONTINUES, 0.02, "--bpe subword_nmt"),
    (SPACE, 0.02, "--bpe sentencepiece"),
    (r"&apos;|&quot;|@-@", 0.02, "--tokenizer moses"),
    (r"[a-z] [.?!]$", 0.25, "--tokenizer moses"),
)
# The shares of a sample's tokens that are reproduced, below which there is an error or a note.
_MIN_AGREEMENT, _MIN_SILENT_AGREEMENT = 0.8, 0.97
_MIN_LOWERCASE_LINES = 20


def fit_pipeline(data: DataDirectory, flags: EncodingFlags, stored: Pipeline) -> Pipeline:
    """``stored`` supplies what ``flags`` omit, and any model whose file has moved."""
    scheme = flags.scheme or stored.scheme
    inherited = stored if scheme == stored.scheme else Pipeline()
    pipeline = replace(
        stored,
        tokenizer_name=flags.tokenizer or stored.tokenizer_name,
        scheme=scheme,
        bpe_name=flags.bpe_name or inherited.bpe_name,
        separator=flags.bpe_separator or inherited.separator,
    )
    languages = (STEMMED_LANGUAGE, *data.tokenizer.languages)
    models, errors = {}, {}
    for lang in languages:
        try:
            models[lang] = _select_model(pipeline.bpe_name, flags, inherited, lang)
        except UserError as error:
            errors[lang] = str(error)
    is_unchanged = all(models.get(lang, "") == _get_model(stored, lang) for lang in languages)
    if stored.rules and pipeline == stored and is_unchanged:
        return stored

    distinct_models = list(dict.fromkeys(filter(None, models.values())))
    pipeline = replace(pipeline, models=distinct_models)
    mismatch = _find_dictionary_mismatch(pipeline, data.tokenizer)
    rules = {}
    for lang in languages:
        rules[lang] = replace(
            _get_default_rules(data.tokenizer, pipeline, stored, flags, lang),
            model_index=distinct_models.index(model) if (model := models.get(lang)) else None,
            input_error=mismatch
            or errors.get(lang)
            or _find_missing_flag(pipeline, data.tokenizer),
        )
    pipeline = replace(pipeline, rules=rules)
    if pipeline.is_described and not mismatch:
        pipeline = replace(
            pipeline, rules={lang: _fit_rules(data, pipeline, lang) for lang in rules}
        )
    return replace(pipeline, unknown_reason=mismatch or _find_undecoded_text(data, pipeline))


def has_sentencepiece_symbols(tokenizer: Tokenizer) -> bool:
    return any(symbol.startswith(SPACE) and symbol != SPACE for symbol in tokenizer.symbols)


def list_samples(data: DataDirectory, lang: str) -> list[Sample]:
    """The subwords of some sentences of the first training corpus and of the first other one."""
    samples = []
    for corpora in (data.select_by_role("train"), data.select_by_role("test")):
        for corpus in [each for each in corpora if lang in each.prefixes][:1]:
            sentences = sample_sentences(corpus, lang)
            samples.append(
                [data.tokenizer.get_subwords(ids) for ids in sentences if UNK not in ids]
            )
    return list(filter(None, samples))


def _get_model(pipeline: Pipeline, lang: str) -> str | None:
    index = pipeline.rules.get(lang, LanguageRules()).model_index
    return None if index is None else pipeline.models[index]


def _select_model(
    bpe_name: str | None, flags: EncodingFlags, stored: Pipeline, lang: str
) -> str | None:
    if bpe_name in (None, CHARACTERS):
        return None
    path, stored_model = flags.get_model_path(lang), _get_model(stored, lang)
    if path and (path.exists() or not stored_model):
        return read_subword_model(path, bpe_name)
    if not stored_model:
        raise UserError(f"--bpe {bpe_name} requires {get_model_flag(bpe_name)}")
    return stored_model


def _get_default_rules(
    tokenizer: Tokenizer, pipeline: Pipeline, stored: Pipeline, flags: EncodingFlags, lang: str
) -> LanguageRules:
    if lang in stored.rules and stored.tokenizer_name == pipeline.tokenizer_name == MOSES:
        return stored.rules[lang]  # a run has no sample on which to fit them again
    symbols = tokenizer.symbols
    has_whole_dashes = "@-@" not in symbols and any("-" in symbol for symbol in symbols)
    has_whole_quotes = any(each.startswith(("'", '"')) for each in symbols)
    return replace(
        stored.rules.get(lang, LanguageRules()),
        is_segmented=lang in tokenizer.pre_tokenizer.tokenized and pipeline.bpe_name != CHARACTERS,
        uses_moses=pipeline.tokenizer_name == MOSES,
        splits_dashes=not (flags.moses_no_dash_splits or has_whole_dashes),
        escapes=not flags.moses_no_escape
        and ("&apos;" in "".join(symbols) or not has_whole_quotes),
    )


def _find_dictionary_mismatch(pipeline: Pipeline, tokenizer: Tokenizer) -> str | None:
    if not pipeline.is_described:
        return FLAG_ADVICE
    if pipeline.scheme == SENTENCEPIECE:
        if not any(SPACE in symbol for symbol in tokenizer.symbols):
            return f"the dictionary has no SentencePiece symbol; {FLAG_ADVICE}"
    elif has_sentencepiece_symbols(tokenizer):
        return (
            "the dictionary has SentencePiece symbols; "
            "pass --bpe sentencepiece --sentencepiece-model FILE"
        )
    return None


def _find_missing_flag(pipeline: Pipeline, tokenizer: Tokenizer) -> str | None:
    if pipeline.bpe_name:
        return None
    if pipeline.scheme not in (None, "none"):
        return "--post-process only joins subwords; pass --bpe and its model file"
    if any(symbol.endswith(CONTINUES) for symbol in tokenizer.symbols):
        return "the dictionary has subwords; pass --bpe subword_nmt --bpe-codes FILE"
    return None


def _fit_rules(data: DataDirectory, pipeline: Pipeline, lang: str) -> LanguageRules:
    rules, tokenizer = pipeline.rules[lang], data.tokenizer
    if not (samples := list_samples(data, lang)):
        return rules
    sentences = list(map(pipeline.join_subwords, chain(*samples)))
    language, ja_dict = get_language(lang), tokenizer.pre_tokenizer.ja_dict
    if language.has_case and len(sentences) >= _MIN_LOWERCASE_LINES:
        rules = replace(rules, lowercases=" ".join(chain(*sentences)).islower())

    def measure_words(candidate: LanguageRules) -> float:
        lines = (candidate.join_words(words, lang) for words in sentences)
        return _measure_agreement(
            [candidate.split_words(s, lang, ja_dict) for s in lines], sentences
        )

    options = ["escapes", "splits_dashes"] if rules.uses_moses else []
    if options and not language.has_spaces:  # Moses is rarely applied after a segmenter
        rules, options = replace(rules, uses_moses=not rules.is_segmented), ["uses_moses", *options]
    rules, agreement = _optimize_rules(rules, options, measure_words)
    if rules.is_segmented and agreement < _MIN_SILENT_AGREEMENT:
        print_note(
            f"the {lang} text of {data.path} has another tool's word segmentation "
            f"({agreement:.0%} of its words are reproduced); segment input with that tool too"
        )
    if rules.model_index is None:
        return rules

    vocabulary = set(tokenizer.get_subwords(tokenizer.target_vocabularies[lang]))

    def measure_subwords(candidate: LanguageRules) -> float:
        changed = replace(pipeline, rules=pipeline.rules | {lang: candidate})
        split = changed.create_splitter(lang, vocabulary)
        # BPE dropout changes only the training text, so the better sample counts.
        shares = [
            _measure_agreement([split(pipeline.join_subwords(each)) for each in sample], sample)
            for sample in samples
        ]
        return max(shares) if min(shares) < _MIN_AGREEMENT else min(shares)

    options = ["filters_subwords"] * (pipeline.bpe_name == SUBWORD_NMT)
    rules, agreement = _optimize_rules(rules, options, measure_subwords)
    message = (
        f"{get_model_flag(pipeline.bpe_name)} reproduces only {agreement:.0%} of the {lang} "
        f"subwords of {data.path}; give the model that made them, with {{lang}} in its path if "
        "each language has its own"
    )
    if _MIN_AGREEMENT <= agreement < _MIN_SILENT_AGREEMENT:
        print_note(message)
    return replace(rules, input_error=message if agreement < _MIN_AGREEMENT else None)


def _optimize_rules(
    rules: LanguageRules, options: Collection[str], measure: Callable[[LanguageRules], float]
) -> tuple[LanguageRules, float]:
    """Inverts each of the boolean ``options`` in turn, if that raises the agreement."""
    agreement = measure(rules)
    for option in options:
        if agreement < 1:
            candidate = replace(rules, **{option: not getattr(rules, option)})  # type: ignore[arg-type]
            if (candidate_agreement := measure(candidate)) > agreement:
                rules, agreement = candidate, candidate_agreement
    return rules, agreement


def _measure_agreement(actual: Sequence[list[str]], expected: Sample) -> float:
    pairs = list(zip(actual, expected, strict=True))
    shared_count = sum((Counter(first) & Counter(second)).total() for first, second in pairs)
    total = sum(max(map(len, pair)) for pair in pairs)
    return shared_count / total if total else 1.0


def _find_undecoded_text(data: DataDirectory, pipeline: Pipeline) -> str | None:
    for lang in reversed(pipeline.rules):
        for sample in list_samples(data, lang)[:1]:
            lines = [pipeline.decode_subwords(subwords, lang) for subwords in sample]
            for pattern, max_share, flag in _UNDECODED_PATTERNS:
                matches = [match for line in lines if (match := re.search(pattern, line))]
                if len(matches) > max_share * len(lines):
                    return f"decoded {lang} text still contains {matches[0][0]!r}; pass {flag}"
    return None
