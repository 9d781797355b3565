"""Averaging the weights of checkpoints from one run."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from omegaconf import OmegaConf

from fairseq_aggmtl.compat.loading import State, load_checkpoint, read_checkpoint
from fairseq_aggmtl.compat.saving import save_atomically
from fairseq_aggmtl.inference.dev_scores import DevScore, DevScorer, combine_best
from fairseq_aggmtl.storage.run import LAST, ModelMetadata, Progress, find_checkpoint
from fairseq_aggmtl.storage.training_config import TrainingConfig
from fairseq_aggmtl.utils.atomic import check_path_unused, lock_path, make_directory
from fairseq_aggmtl.utils.errors import UserError


class Average(NamedTuple):
    paths: list[Path]
    scores: tuple[DevScore, DevScore] | None  # of the average and the run's best, unless forced


def average(
    models: Sequence[Path], out: Path, *, last: int, data: Path | None = None, force: bool = False
) -> Average:
    """A run among ``models`` is replaced by its ``last`` checkpoints."""
    check_path_unused(out)
    paths = [
        path
        for model in models
        for path in (
            _list_latest_checkpoints(model, last)
            if model.is_dir()
            else [find_checkpoint(model, None)]
        )
    ]
    result = _compute_mean(paths)
    scores = None if force else _check_dev_score(result, paths, data)
    remove_training_state(result)
    make_directory(out.parent)
    with lock_path(out):
        check_path_unused(out)
        save_atomically(result, out)
    return Average(paths, scores)


def remove_training_state(state: State) -> None:
    """Prepare a loaded checkpoint for saving with other weights, which no run can resume."""
    task_state = state["task_state"]
    progress = Progress(data_directory=Progress.from_state(task_state).data_directory)
    state["task_state"] = (
        ModelMetadata.from_state(task_state).as_state()
        | TrainingConfig.from_checkpoint(state).as_state()
        | progress.as_state()
    )
    state["cfg"] = OmegaConf.to_container(state["cfg"])
    state.pop("last_optimizer_state", None)


def _compute_mean(paths: Sequence[Path]) -> State:
    """The last checkpoint, with the mean of all the weights."""
    result = load_checkpoint(paths[-1])
    weight_sums = {name: weight.double() for name, weight in result["model"].items()}
    for path in paths[:-1]:
        state = load_checkpoint(path)
        if reason := _find_incompatibility(state, result):
            raise UserError(
                f"{path} and {paths[-1]} {reason}, so their average is meaningless; "
                "give both to `aggmtl translate` as an ensemble"
            )
        for name, weight in state["model"].items():
            weight_sums[name] += weight
    for name, weight in result["model"].items():
        weight.copy_(
            weight_sums[name] / len(paths)
        )  # in place, so that tied weights stay one tensor
    return result


def _find_incompatibility(first: State, second: State) -> str | None:
    """Checkpoints are related if they come from one run, or were fine-tuned from it."""
    states = (first, second)
    records = [ModelMetadata.from_state(state["task_state"]).record for state in states]
    configs = [TrainingConfig.from_checkpoint(state) for state in states]
    shapes = [{name: weight.shape for name, weight in state["model"].items()} for state in states]
    if records[0].dictionary != records[1].dictionary:
        return "have different dictionaries"
    if shapes[0] != shapes[1] or records[0].tags != records[1].tags:
        return "have different sizes or tags"
    if configs[0].lineage != configs[1].lineage:
        differences = ", ".join(configs[0].list_differences(configs[1])) or "different corpora"
        return f"are from unrelated runs ({differences})"
    return None


def _check_dev_score(
    result: State, paths: Sequence[Path], data: Path | None
) -> tuple[DevScore, DevScore]:
    try:
        scorer = DevScorer(result, data or find_data_directory(result, paths[-1]))
    except UserError as error:
        raise UserError(
            f"cannot score the average on the run's dev set ({error}); "
            "give the data directory with --data, or pass --force to skip the check"
        ) from None
    # `aggmtl translate RUN` would use these. Without validation, a run has none.
    candidates = {best for path in paths for best in path.parent.glob("checkpoint_best*.pt")}
    related_paths = [
        path for path in candidates if not _find_incompatibility(result, load_checkpoint(path))
    ]
    best = combine_best([scorer.score(load_checkpoint(path)) for path in related_paths or paths])
    score = scorer.score(result)
    if score.is_worse_than(best):
        raise UserError(
            f"the average has {score}, worse than the run's best, {best}; "
            "use the run itself or checkpoints that are closer together, or pass --force"
        )
    return score, best


def find_data_directory(state: State, checkpoint: Path) -> Path:
    """The path in training, or the same relative path if it was moved with the run."""
    given, save_dir = Path(state["cfg"].task.data), Path(state["cfg"].checkpoint.save_dir)
    recorded = Path(Progress.from_state(state["task_state"]).data_directory or given)
    beside_run = checkpoint.parent / os.path.relpath(given, save_dir)
    for directory in (recorded, beside_run):
        if directory.is_dir():
            return directory
    raise UserError(f"{recorded} does not exist")


def _list_latest_checkpoints(run: Path, count: int) -> list[Path]:
    numbered_paths = (
        path
        for path in run.iterdir()
        if re.fullmatch(r"checkpoint(\d+|_\d+_\d+|_last)\.pt", path.name)
    )
    paths_by_update_count = {
        read_checkpoint(path, mmap=True)["optimizer_history"][-1]["num_updates"]: path
        for path in sorted(numbered_paths, key=lambda path: (path.name != LAST, path))
    }
    if len(paths_by_update_count) < 2:
        raise UserError(f"{run} has fewer than two checkpoints; train with --save-interval-updates")
    return [paths_by_update_count[updates] for updates in sorted(paths_by_update_count)[-count:]]
