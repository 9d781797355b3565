"""The accuracy of Japanese output on stems and on function words, separately."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from fairseq_aggmtl.languages.japanese import load_japanese
from fairseq_aggmtl.languages.tokens import FUNCTION_WORD, strip_flags, unescape


@dataclass(frozen=True)
class WordScores:
    """Percentages. Words are matched within a sentence, in any order."""

    stem_precision: float
    stem_recall: float
    function_accuracy: float  # matches over the larger of the two counts


def compute_word_scores(outputs: Sequence[Sequence[str]], references: Sequence[str]) -> WordScores:
    """Over the outputs of all seeds together."""
    reference_counts = list(map(_count_words, references))
    totals: Counter[str] = Counter()
    for lines in outputs:
        for (stems, function_words), (reference_stems, reference_function_words) in zip(
            map(_count_words, lines), reference_counts, strict=True
        ):
            totals.update(
                matched_stems=(stems & reference_stems).total(),
                stems=stems.total(),
                reference_stems=reference_stems.total(),
                matched_function_words=(function_words & reference_function_words).total(),
                function_words=max(function_words.total(), reference_function_words.total()),
            )
    return WordScores(
        100 * totals["matched_stems"] / max(totals["stems"], 1),
        100 * totals["matched_stems"] / max(totals["reference_stems"], 1),
        100 * totals["matched_function_words"] / max(totals["function_words"], 1),
    )


def _count_words(line: str) -> tuple[Counter[str], Counter[str]]:
    """A line's stems, and its other words without the punctuation."""
    tokens, stems = load_japanese().analyze(line, flag_function_words=True)
    others = (unescape(strip_flags(token)) for token in tokens if token.startswith(FUNCTION_WORD))
    return Counter(stems), Counter(word for word in others if any(map(str.isalnum, word)))
