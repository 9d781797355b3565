"""Compares a command with the ``TrainingConfig`` of the checkpoint that it starts from."""

import argparse
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fairseq import models

from fairseq_aggmtl.storage.run import RunRecord
from fairseq_aggmtl.storage.training_config import (
    ADJUSTABLE,
    DEV_SCORING,
    UNKNOWN_DIGEST,
    VALIDATION_TIMING,
    WORLD_SIZE,
    TrainingConfig,
    format_flag,
    format_value,
    is_stored,
)
from fairseq_aggmtl.training.schedule import LINEAR, PLATEAU
from fairseq_aggmtl.training.starting_point import StartingPoint
from fairseq_aggmtl.utils.digests import compute_files_digest
from fairseq_aggmtl.utils.errors import UserError

USE_RUN_CONFIG = "--use-run-config"

# Model settings that do not change what the stored parameters mean.
_FINE_TUNABLE = re.compile(
    "dropout|layerdrop|quant_noise|_activations|_embed_path|freeze_embed|_positions$"
    "|random_embeddings|full_vocabulary"
)
# These schedulers take their length from --max-update unless the named argument is set.
_LENGTH_ARGUMENTS = {
    LINEAR: "total_num_update",
    "cosine": "lr_period_updates",
    "polynomial_decay": "total_num_update",
    "tri_stage": "decay_steps",
}


class Difference(NamedTuple):
    name: str
    stored: Any
    given: Any


def list_inherited(start: StartingPoint) -> set[str]:
    """The settings that the command takes from ``start``: all, or those that define the model."""
    settings = start.config.settings
    if start.resumes:
        return set(settings)
    parser, defaults = argparse.ArgumentParser(), argparse.Namespace()
    models.ARCH_MODEL_REGISTRY[settings["arch"]].add_args(parser)
    models.ARCH_CONFIG_REGISTRY[settings["arch"]](defaults)
    model_names = {action.dest for action in parser._actions} | set(vars(defaults))
    return {
        "arch",
        *(name for name in model_names if not _FINE_TUNABLE.search(name)),
        *(("optimizer", "criterion", "fp16", "amp") if start.keeps_optimizer else ()),
    }


def apply_run_config(
    args: argparse.Namespace,
    given: Collection[str],
    defaults: Mapping[str, Any],
    start: StartingPoint,
) -> None:
    """Fills ``args`` from the run where the name is not in ``given``, and refuses a difference."""
    stored = start.config.settings
    inherited = list_inherited(start)
    if start.resumes:
        inherited |= set(filter(is_stored, given))  # including flags that the run did not have
    requested = stored | {name: getattr(args, name) for name in given}
    adjustable = _list_adjustable(start, requested) if start.resumes else set()

    differences = []
    for name in sorted(inherited):
        value = stored.get(name, defaults.get(name))
        if name not in given:
            # No flag turns validation back on, so leaving out --disable-validation does.
            if name in stored and not (name == "disable_validation" and name in adjustable):
                setattr(args, name, value)
        elif name not in adjustable and requested[name] != value:
            differences.append(Difference(name, value, requested[name]))
    if start.resumes and "dropout" in given and stored.get("rising_dropout"):
        differences = [each for each in differences if each.name != "dropout"]
        differences.append(Difference("dropout", None, args.dropout))  # the flag makes it constant

    if not args.use_run_config:
        if differences:
            # A flag of another component would be unknown once the run's own is selected.
            has_unknown_flags = any(is_stored(name) and name not in stored for name in given)
            raise _make_error(start, differences, can_override=not has_unknown_flags)
        _check_initial_checkpoint(start, args.finetune_from_model)
    for name, _, _ in differences:
        if name in stored or name in defaults:
            setattr(args, name, stored.get(name, defaults.get(name)))
        else:
            delattr(args, name)
    models.ARCH_CONFIG_REGISTRY[args.arch](args)  # the defaults of the run's architecture


def check_resolved_config(start: StartingPoint, config: TrainingConfig, record: RunRecord) -> None:
    """Compares what the arguments do not show: the corpora on disk and the number of ranks."""
    stored, stored_record = start.config, start.metadata.record
    for name, digest in stored_record.corpora.items():
        if record.corpora.get(name, digest) != digest:
            raise UserError(
                f"the corpus {name} has changed since {start.path.parent} was started on it; "
                f"restore it, or {_format_fine_tuning(start)}"
            )
    if stored.corpus_weights.keys() != config.corpus_weights.keys() or any(
        weight not in (None, config.corpus_weights[name])
        for name, weight in stored.corpus_weights.items()
    ):
        corpora = Difference("corpora", stored.format_corpora(), config.format_corpora())
        raise _make_error(start, [corpora])
    for name, before, after in (
        ("number of processes", stored.settings[WORLD_SIZE], config.settings[WORLD_SIZE]),
        ("task weights", stored_record.tasks, record.tasks),
        ("tags", stored_record.tags, record.tags),
    ):
        if before != after:
            raise UserError(
                f"{start.path} was trained with the {name} {before}, not {after}; "
                f"use the same to resume it, or {_format_fine_tuning(start)}"
            )


def _list_adjustable(start: StartingPoint, requested: Mapping[str, Any]) -> set[str]:
    """The stored settings that may take their ``requested`` values on this run's schedule."""
    stored = start.config.settings
    scheduler = stored["lr_scheduler"]
    adjustable = set(ADJUSTABLE)
    if requested["corpora"] == start.config.format_corpora():
        adjustable.add("corpora")

    has_limit = any(stored.get(name) for name in ("max_update", "max_epoch", "total_num_update"))
    if not has_limit and "length_scale" in stored:
        adjustable.remove("length_scale")
    length_argument = _LENGTH_ARGUMENTS.get(scheduler)
    if scheduler == LINEAR and requested.get("total_num_update") == start.config.schedule_updates:
        adjustable.add("total_num_update")
    elif length_argument and float(stored.get(length_argument) or 0) <= 0:
        adjustable -= {"max_update", "max_epoch"} if scheduler == LINEAR else {"max_update"}
    elif scheduler == PLATEAU:
        adjustable.remove("max_epoch")
        limits = (stored["max_update"] or start.config.schedule_updates, requested["max_update"])
        limit = min(each or 0 for each in limits)
        if stored["max_epoch"] or start.update_count > (1 - stored["decay_share"]) * limit:
            adjustable.remove("max_update")  # the decay has begun under one of the two limits

    if start.progress.decay_start:
        adjustable.remove("patience")
    if scheduler in (PLATEAU, "reduce_lr_on_plateau") or (
        scheduler == LINEAR and stored["patience"] > 0
    ):
        adjustable -= DEV_SCORING | VALIDATION_TIMING
    return adjustable


def _check_initial_checkpoint(start: StartingPoint, given_path: str | None) -> None:
    """fairseq ignores ``--finetune-from-model`` once the run has a checkpoint of its own."""
    digest = start.config.initial_checkpoint
    if not (start.resumes and given_path and Path(given_path).is_file()):
        return
    if digest not in (UNKNOWN_DIGEST, compute_files_digest([Path(given_path)])):
        raise UserError(
            f"{start.path.parent} was started from "
            f"{'another checkpoint' if digest else 'random weights'}, not from "
            f"--finetune-from-model {given_path}; "
            f"add {USE_RUN_CONFIG} to resume it, or choose a new --save-dir"
        )


def _make_error(
    start: StartingPoint, differences: Sequence[Difference], *, can_override: bool = True
) -> UserError:
    described = ", ".join(
        f"{format_flag(name)} {format_value(stored)} (now {format_value(given)})"
        for name, stored, given in differences
    )
    # A later flag overrides a preset's, but none can unset a value or turn a switch off.
    if not can_override or any(
        each.stored is None or isinstance(each.stored, bool) for each in differences
    ):
        flags = USE_RUN_CONFIG
    else:
        flags = shlex.join(
            word
            for name, stored, _ in differences
            for word in (format_flag(name), format_value(stored))
        )
    advice = f"resume it, or {_format_fine_tuning(start)}" if start.resumes else "load its weights"
    return UserError(f"{start.path} was trained with {described}; add {flags} to {advice}")


def _format_fine_tuning(start: StartingPoint) -> str:
    return (
        f"fine-tune with --finetune-from-model {shlex.quote(str(start.path))} and a new --save-dir"
    )
