"""What an experiment translates: for each direction, a corpus and its style."""

from collections.abc import Collection
from dataclasses import dataclass

from fairseq_aggmtl.experiments.design import ExperimentConfig, parse_known_flags
from fairseq_aggmtl.experiments.digests import TEXT_PROCESSING_MARKER, compute_digest
from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE
from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.multitask.tasks import parse_directions
from fairseq_aggmtl.storage.data import Corpus, DataDirectory
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.progress import print_note


@dataclass(frozen=True)
class EvaluationSet:
    corpus: Corpus
    style: str | None  # the corpus's stored style, unless no system can be trained with it
    output_name: str  # of the translation in each cell


def select_directions(config: ExperimentConfig, data: DataDirectory) -> list[Direction]:
    """The directions that the systems are trained in."""
    flag_value = parse_known_flags(config.flags).directions or "both"
    return parse_directions(flag_value, data.tokenizer.languages)


def select_evaluation_sets(
    config: ExperimentConfig, data: DataDirectory, training_styles: Collection[str]
) -> dict[Direction, EvaluationSet]:
    evaluation_sets, skipped = {}, []
    for direction in select_directions(config, data):
        corpus = data.get_corpus(config.split, direction)
        if corpus.record.role != "test" or not all(map(corpus.read_raw_lines, direction)):
            skipped.append(str(direction))
            continue
        style = corpus.record.style if corpus.record.style in training_styles else None
        settings = filter(None, [style, config.text_processing and TEXT_PROCESSING_MARKER])
        digest = compute_digest(read_raw_texts(data, corpus), *settings)
        output_name = f"{corpus.name}.beam{config.beam}.{digest}.{direction}.txt"
        evaluation_sets[direction] = EvaluationSet(corpus, style, output_name)
    if not evaluation_sets:
        raise UserError(
            f"{data.path} has no raw dev or test text named {config.split} for {skipped[0]}; give "
            f"another --split or, in a directory from fairseq-preprocess, add "
            f"{config.split}.LANG.txt"
        )
    if skipped:
        print_note(f"{config.split} has no text for {', '.join(skipped)}, so those are not scored")
    return evaluation_sets


def read_raw_texts(data: DataDirectory, corpus: Corpus) -> list[list[str] | None]:
    return [corpus.read_raw_lines(lang) for lang in (STEMMED_LANGUAGE, *data.tokenizer.languages)]
