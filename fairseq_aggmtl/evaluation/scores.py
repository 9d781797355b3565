"""sacreBLEU's BLEU and chrF, with the tokenizer that fits the target."""

import functools
import reprlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

from sacrebleu.metrics import BLEU, CHRF

from fairseq_aggmtl.evaluation.references import References, format_for_sacrebleu, group_references
from fairseq_aggmtl.evaluation.tokenization_notes import report_tokenized_text
from fairseq_aggmtl.languages.language import Language
from fairseq_aggmtl.languages.registry import get_language
from fairseq_aggmtl.languages.tokens import STEM, compose_kana
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.progress import print_note

SIGNIFICANCE_LEVEL = 0.05  # of significance, in every test
_ORDER = 4
_MAX_VARIANT_MISMATCH_SHARE = 0.01  # of the lines, without a note
BLEU_STATISTIC_COUNT = 2 * _ORDER + 2
NO_FOUR_GRAMS = f"every line has under {_ORDER} tokens, and BLEU needs {_ORDER}-grams; use chrF"


@dataclass(frozen=True)
class Scores:
    bleu: float
    chrf: float
    bleu_signature: str
    chrf_signature: str


def score(hypotheses: Sequence[str], references: Sequence[str], lang: str) -> Scores:
    """Score detokenized hypotheses against unmodified references, with one of each a sentence."""
    texts = {"hypotheses": hypotheses, "references": references}
    texts = {name: prepare_lines(lines, name) for name, lines in texts.items()}
    if lang != STEM:
        for name, lines in texts.items():
            report_tokenized_text(name, lines, get_language(lang))
    return score_all([texts["hypotheses"]], [texts["references"]], lang, ["hypotheses"])[0]


def score_all(
    outputs: Sequence[Sequence[str]], references: References, lang: str, names: Sequence[str]
) -> list[Scores]:
    """Score each output against all the references. ``names`` identify the outputs in notes."""
    for lines in outputs:
        if not lines or len(lines) != len(references[0]):
            raise UserError(
                f"{len(lines):,} hypotheses do not match {len(references[0]):,} references"
            )
    bleu, chrf = create_bleu_metric(lang, references), create_chrf_metric(references)
    results = []
    for name, lines in zip(names, outputs, strict=True):
        _report_missing_references(name, lines, references)
        if lang != STEM:
            _report_variant_mismatch(name, lines, references, get_language(lang))
        results.append(
            Scores(
                compute_corpus_bleu(bleu, lines, f"BLEU of {name}"),
                chrf.corpus_score(lines, None).score,
                str(bleu.get_signature()),
                str(chrf.get_signature()),
            )
        )
    return results


def compute_corpus_bleu(metric: BLEU, hypotheses: Sequence[str], label: str) -> float:
    """BLEU against the metric's references, with a note if the lengths alone make it 0."""
    result = metric.corpus_score(hypotheses, None)
    if not result.totals[-1]:
        print_note(f"{label} is 0 because {NO_FOUR_GRAMS}")
    return result.score


def has_four_grams(counts: Sequence[int]) -> bool:
    """Whether any hypothesis in ``compute_bleu_counts`` is long enough for BLEU to exceed 0."""
    return counts[2 * _ORDER - 1] > 0


def compute_bleu_counts(
    hypotheses: Sequence[str], references: Sequence[str], lang: str
) -> list[int]:
    """BLEU's statistics, which can be summed over batches and processes."""
    result = _get_cached_bleu_metric(lang).corpus_score(hypotheses, [references])
    return [*result.counts, *result.totals, result.sys_len, result.ref_len]


def format_bleu_signature(lang: str) -> str:
    return str(create_bleu_metric(lang, [[""]]).get_signature())


def compute_bleu_from_counts(counts: Sequence[int]) -> float:
    matches, totals = list(counts[:_ORDER]), list(counts[_ORDER : 2 * _ORDER])
    return BLEU.compute_bleu(matches, totals, counts[-2], counts[-1], smooth_method="exp").score


def create_bleu_metric(lang: str, references: References | None = None) -> BLEU:
    streams: Any = references and format_for_sacrebleu(references)
    tokenizer = "none" if lang == STEM else get_language(lang).bleu_tokenizer
    # force: the warning about lines that end in " ." is for users who forgot to detokenize.
    return BLEU(tokenize=tokenizer, force=True, references=streams)


def create_chrf_metric(references: References) -> CHRF:
    streams: Any = format_for_sacrebleu(references)  # sacreBLEU's annotation omits None
    return CHRF(references=streams)


def prepare_lines(lines: object, parameter: str) -> list[str]:
    """A string is iterable too, and would be scored as one sentence for each character."""
    expected = f"{parameter} must be a list with one string for each sentence"
    if isinstance(lines, str):
        raise UserError(f"{expected}, not a string; for one sentence, pass [{reprlib.repr(lines)}]")
    if isinstance(lines, Set | Mapping) or not isinstance(lines, Iterable):
        raise UserError(f"{expected}, not {type(lines).__name__}")
    items = list(lines)
    for index, item in enumerate(items):
        if not isinstance(item, str):
            raise UserError(f"{expected}, but {parameter}[{index}] is {reprlib.repr(item)}")
    return list(map(compose_kana, items))


def _report_missing_references(
    name: str, hypotheses: Sequence[str], references: References
) -> None:
    rows = enumerate(zip(hypotheses, group_references(references), strict=True), start=1)
    if line_numbers := [number for number, (line, row) in rows if line.strip() and not row]:
        print_note(
            f"{name}: no reference for {len(line_numbers):,} of {len(hypotheses):,} lines, first "
            f"at line {line_numbers[0]:,}; BLEU counts the words of those lines as errors"
        )


def _report_variant_mismatch(
    name: str, hypotheses: Sequence[str], references: References, language: Language
) -> None:
    """References are never converted, so Simplified output loses against Traditional ones."""
    if not (detect_variant := language.detect_variant):
        return
    mismatches: Counter[tuple[str, str]] = Counter()
    for hypothesis, row in zip(hypotheses, group_references(references), strict=True):
        actual, expected = detect_variant([hypothesis]), [detect_variant([line]) for line in row]
        if actual and expected and expected[0] and not {actual, None} & set(expected):
            mismatches[actual, expected[0]] += 1
    if mismatches.total() > _MAX_VARIANT_MISMATCH_SHARE * len(hypotheses):
        actual, reference = (get_language(code).name for code in mismatches.most_common(1)[0][0])
        print_note(
            f"{name}: {mismatches.total():,} of {len(hypotheses):,} lines are in another script "
            f"than their reference, such as {actual} against {reference}; references are not "
            "converted, so the scores count those characters as errors"
        )


_get_cached_bleu_metric = functools.cache(create_bleu_metric)
