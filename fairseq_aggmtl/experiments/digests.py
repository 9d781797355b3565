"""The digests in the names of cells and data copies.

Their inputs are a stored format: any change to a key or value here orphans finished cells. A new
setting joins them only where it differs from its default.
"""

import re
from collections.abc import Sequence

from fairseq_aggmtl.experiments.design import ExperimentConfig
from fairseq_aggmtl.experiments.presets import NO_TEXT_PROCESSING
from fairseq_aggmtl.storage.data import CORPUS_RECORD, Corpus
from fairseq_aggmtl.storage.manifest import read_record
from fairseq_aggmtl.tokenization.tokenizer import Tokenizer
from fairseq_aggmtl.workflow.fingerprints import compute_fingerprint, describe_arguments

# Not the package's version, which a cell's provenance records. Format 1 hashed this value.
_CELL_SCHEMA = "0.2.0"
# The presets of format 1 had these values of --max-update, and 20 times as many with agg_plateau.
_FORMAT_1_UPDATES = {"tiny": 2250, "small": 20_000, "base": 30_000}
TEXT_PROCESSING_MARKER = "text processing"


def compute_digest(*parts: object) -> str:
    return compute_fingerprint(parts, length=10)


def compute_cell_digest(identity: object) -> str:
    return compute_digest(_CELL_SCHEMA, identity)


def describe_data(
    tokenizer: Tokenizer, corpora: Sequence[Corpus], share: float, *, relearns_vocabulary: bool
) -> list[object]:
    description = [tokenizer.files, share, {each.name: _describe_corpus(each) for each in corpora}]
    return [*description, "relearned vocabulary"] if relearns_vocabulary else description


def describe_training_flags(config: ExperimentConfig, flags: Sequence[str]) -> list[str]:
    """``flags`` start with the preset, whose run length is described as in format 1.

    That length is overridden by --updates, and is otherwise only an upper limit.
    """
    preset = config.format_preset()
    other_flags = flags[len(preset.split()) :]
    if updates := _FORMAT_1_UPDATES.get(config.preset):
        preset = re.sub(r" --length-scale \S+", "", preset)
        preset = preset.replace(" --max-tokens ", f" --max-update {updates} --max-tokens ")
        preset = preset.replace(" agg_plateau ", f" agg_plateau --max-update {20 * updates} ")
    return describe_flags([*preset.split(), *other_flags])


def describe_flags(flags: Sequence[str]) -> list[str]:
    """Cells from before text processing existed are equal to those that now disable it."""
    if NO_TEXT_PROCESSING in flags:
        return describe_arguments(flag for flag in flags if flag != NO_TEXT_PROCESSING)
    return [*describe_arguments(flags), TEXT_PROCESSING_MARKER]


def _read_format_1_style_slot(corpus: Corpus) -> int | None:
    if not corpus.record.style:
        return None
    directory = next(iter(corpus.prefixes.values())).parent
    return read_record(directory / CORPUS_RECORD).get("style_slot")


def _describe_corpus(corpus: Corpus) -> dict[str, object]:
    record = corpus.record
    return {
        "role": record.role,
        "lines": record.lines,
        "streams": record.streams,
        "digest": record.digest,
        "weight": record.weight,
        "style": record.style,
        "style_slot": _read_format_1_style_slot(corpus),
        "real_side": record.real_side,
        "made_by": record.made_by,
        **({"tasks": corpus.task_digests} if corpus.task_digests else {}),
    }
