"""BLEU on the domain's dev text and on general dev text, before and after an adaptation."""

from typing import Any, NamedTuple

from fairseq_aggmtl.adaptation.data import select_split
from fairseq_aggmtl.adaptation.mix import DOMAIN_DEV, GENERAL_DEV
from fairseq_aggmtl.evaluation.scores import compute_bleu_counts, compute_bleu_from_counts
from fairseq_aggmtl.inference.translator import Translator
from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.multitask.task_set import TaskSet
from fairseq_aggmtl.storage.data import DataDirectory

_HEADER = ("dev text", "direction", "lines", "BLEU before", "BLEU after", "change")


class DevBleu(NamedTuple):
    bleu: float
    line_count: int


def score_split(
    translator: Translator, data: DataDirectory, split: str, **search: Any
) -> dict[Direction, DevBleu]:
    """In the default style, for each of the model's directions that ``split`` has."""
    remove_spaces = data.tokenizer.pre_tokenizer.remove_word_spaces
    scores = {}
    for corpus in select_split(data, split):
        for direction in TaskSet.from_metadata(translator.metadata).translation_directions:
            source, target = direction
            sources, references = map(corpus.read_raw_lines, direction)
            if sources and references:
                outputs = translator.translate(sources, source=source, to=target, **search)
                references = [remove_spaces(line, target) for line in references]
                counts = compute_bleu_counts(outputs, references, target)
                scores[direction] = DevBleu(compute_bleu_from_counts(counts), len(sources))
    return scores


def compare_models(before: Translator, after: Translator, data: DataDirectory) -> str:
    """A table, for which each model translates as ``aggmtl translate`` does with no flags."""
    rows = [_HEADER]
    for text, split in (("domain", DOMAIN_DEV), ("general", GENERAL_DEV)):
        old_scores, new_scores = (score_split(each, data, split) for each in (before, after))
        for direction, (bleu, line_count) in old_scores.items():
            if direction in new_scores:
                old, new = round(bleu, 1), round(new_scores[direction].bleu, 1)
                figures = f"{line_count:,}", str(old), str(new), f"{new - old:+.1f}"
                rows.append((text, str(direction), *figures))
    return "\n".join("{:<10}{:<9}{:>7}{:>13}{:>12}{:>8}".format(*row) for row in rows)
