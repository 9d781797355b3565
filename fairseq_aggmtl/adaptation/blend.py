"""Interpolating the fine-tuned weights with the general model's, as far as general text needs.

Fine-tuning adds noise to every weight. Going part of the way back removes most of what general
text lost, and less of what the domain gained.
"""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import torch
from torch import Tensor

import fairseq_aggmtl.tasks  # noqa: F401 (registers the architectures)
from fairseq_aggmtl.adaptation.mix import DOMAIN_DEV, GENERAL_DEV
from fairseq_aggmtl.adaptation.scores import score_split
from fairseq_aggmtl.compat.loading import load_checkpoint
from fairseq_aggmtl.compat.saving import save_atomically
from fairseq_aggmtl.inference.average import remove_training_state
from fairseq_aggmtl.inference.translator import Translator
from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.multitask.tags import TAG_COUNT
from fairseq_aggmtl.storage.data import DataDirectory
from fairseq_aggmtl.storage.manifest import RUN_MANIFEST, write_tokenizer
from fairseq_aggmtl.storage.run import (
    BEST,
    LAST,
    ModelMetadata,
    find_checkpoint,
    format_best_checkpoint_name,
)
from fairseq_aggmtl.utils.atomic import copy_file, write_directory_atomically
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.progress import track_progress

_WEIGHTS = (1.0, 0.85, 0.7, 0.55, 0.4)  # of the fine-tuned model
_EXCESS_LOSS_PENALTY = 5  # domain BLEU for each point of general BLEU beyond the limit


class Blend(NamedTuple):
    weight: float
    domain_bleu: float
    general_loss: float  # in BLEU


def select_blend(candidates: list[Blend], max_loss: float) -> Blend:
    """The limit is a steep penalty, so that there is a best one even if all exceed it."""
    return max(
        candidates,
        key=lambda each: (
            each.domain_bleu - _EXCESS_LOSS_PENALTY * max(each.general_loss - max_loss, 0)
        ),
    )


def blend_models(
    run: Path, fine_tuned: Path, data: DataDirectory, output: Path, *, max_loss: float
) -> dict[Direction, Blend]:
    """Write a run with each direction's best blend, which greedy BLEU on dev selects."""
    start, state = map(load_checkpoint, (find_checkpoint(run, None), fine_tuned / LAST))
    earlier, tokenizer = (
        ModelMetadata.from_state(each["task_state"]).tokenizer for each in (start, state)
    )
    is_related = tokenizer.fingerprint == earlier.fingerprint or tokenizer.extends(earlier)
    if not (start["model"].keys() == state["model"].keys() and is_related):
        raise UserError(f"{fine_tuned} was not fine-tuned from {run}; give its starting point")
    remove_training_state(state)
    tuned = {name: tensor.clone() for name, tensor in state["model"].items()}
    before = score_split(Translator.load(run), data, GENERAL_DEV, beam=1)
    candidates: dict[Direction, list[Blend]] = {}
    with write_directory_atomically(output) as directory:
        with (
            tempfile.TemporaryDirectory(dir=directory) as scratch,
            track_progress("blending", len(_WEIGHTS), "weights") as advance,
        ):
            paths = {weight: Path(scratch, f"{weight}.pt") for weight in _WEIGHTS}
            for weight, path in paths.items():
                sizes = len(earlier.symbols), len(tokenizer.symbols)
                _interpolate_weights(state["model"], start["model"], tuned, weight, *sizes)
                save_atomically(state, path)
                translator = Translator.load(path)
                domain, general = (
                    score_split(translator, data, split, beam=1)
                    for split in (DOMAIN_DEV, GENERAL_DEV)
                )
                losses = {key: before[key].bleu - each.bleu for key, each in general.items()}
                for direction in {**domain, **general}:
                    # A language that the domain lacks gets its best general BLEU.
                    bleu = (domain.get(direction) or general[direction]).bleu
                    blend = Blend(weight, bleu, losses.get(direction, 0))
                    candidates.setdefault(direction, []).append(blend)
                advance(1)

            selected = {key: select_blend(each, max_loss) for key, each in candidates.items()}
            means = [
                Blend(*map(mean, zip(*blends, strict=True)))
                for blends in zip(*candidates.values(), strict=True)
            ]
            default_weight = select_blend(means, max_loss).weight
            copy_file(paths[default_weight], directory / BEST)
            for direction, blend in selected.items():
                if blend.weight != default_weight:
                    name = format_best_checkpoint_name(str(direction))
                    copy_file(paths[blend.weight], directory / name)
        write_tokenizer(directory, tokenizer)
        copy_file(fine_tuned / RUN_MANIFEST, directory / RUN_MANIFEST)
    return selected


def _interpolate_weights(
    result: Mapping[str, Tensor],
    start: Mapping[str, Tensor],
    tuned: Mapping[str, Tensor],
    weight: float,
    old_size: int,
    new_size: int,
) -> None:
    """In place, so that tied weights stay one tensor. New symbols and tags stay fine-tuned."""
    for name, tensor in result.items():
        if tensor.is_floating_point():
            rows = slice(old_size) if tensor.shape[:1] == (new_size + TAG_COUNT,) else ...
            tensor[rows] = torch.lerp(start[name][rows].to(tensor), tuned[name][rows], weight)
