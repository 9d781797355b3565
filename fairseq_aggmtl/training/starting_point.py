"""The checkpoint that a training command starts from, and what it stores about its run."""

import functools
from argparse import Namespace
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairseq_aggmtl.compat.loading import load_checkpoint
from fairseq_aggmtl.storage.run import LAST, ModelMetadata, Progress
from fairseq_aggmtl.storage.stock_model import get_stock_model
from fairseq_aggmtl.storage.training_config import TrainingConfig
from fairseq_aggmtl.utils.errors import UserError


@dataclass(frozen=True)
class StartingPoint:
    path: Path
    resumes: bool  # continues the checkpoint's run; otherwise a new run starts from its weights
    keeps_optimizer: bool  # and the update count
    update_count: int
    best_metric: str
    config: TrainingConfig
    progress: Progress
    task_state: Mapping[str, Any]
    # In the dictionary of the new run, where the task maps the checkpoint's weights to that.
    converted_metadata: ModelMetadata | None = None

    @functools.cached_property
    def metadata(self) -> ModelMetadata:
        return self.converted_metadata or ModelMetadata.from_state(self.task_state)


def get_last_checkpoint(options: Any) -> Path:
    return Path(options.save_dir, _add_suffix(LAST, options))


def has_reset_flags(options: Any) -> bool:
    return options.optimizer_overrides != "{}" or any(
        getattr(options, f"reset_{part}")
        for part in ("optimizer", "lr_scheduler", "meters", "dataloader")
    )


def load_starting_point(options: Any) -> StartingPoint | None:
    """Mirrors fairseq's choice. ``options`` has the fields of fairseq's checkpoint config."""
    is_fine_tuning = False
    if options.restore_file != LAST:
        path = Path(_add_suffix(options.restore_file, options))
    elif get_last_checkpoint(options).exists():
        path = get_last_checkpoint(options)
    elif options.continue_once or options.finetune_from_model:
        path = Path(options.continue_once or options.finetune_from_model)
        is_fine_tuning = not options.continue_once
    else:
        return None
    if not path.is_file():
        raise UserError(f"{path} is not a checkpoint file; name one such as RUN/checkpoint_best.pt")

    state = load_checkpoint(str(path))
    keeps_optimizer = not (is_fine_tuning or options.reset_optimizer)
    is_stock = bool(get_stock_model(state["task_state"]))
    if is_stock and (keeps_optimizer or not (is_fine_tuning or options.reset_dataloader)):
        raise UserError(
            f"{path} was trained with --task translation, so its run cannot be resumed; "
            f"pass --finetune-from-model {path} and a new --save-dir"
        )
    if keeps_optimizer and "last_optimizer_state" not in state:
        # fairseq would silently restart the update count and the schedule.
        raise UserError(
            f"{path} has no optimizer state to resume from; "
            f"pass --finetune-from-model {path} and a new --save-dir"
        )
    return StartingPoint(
        path=path,
        resumes=not (is_fine_tuning or has_reset_flags(options)),
        keeps_optimizer=keeps_optimizer,
        update_count=state["optimizer_history"][-1]["num_updates"],
        best_metric="" if is_stock else state["cfg"].checkpoint.best_checkpoint_metric,
        config=_build_stock_config(state) if is_stock else TrainingConfig.from_checkpoint(state),
        progress=Progress.from_state(state["task_state"]),
        task_state=state["task_state"],
    )


def _build_stock_config(state: Mapping[str, Any]) -> TrainingConfig:
    """Fine-tuning takes only the model's settings from it."""
    fields = vars(state["cfg"].model).items()
    arguments = {name: value for name, value in fields if not isinstance(value, Namespace)}
    return TrainingConfig.from_arguments(arguments, world_size=1).with_new_lineage({})


def _add_suffix(name: str, options: Any) -> str:
    return name.replace(".pt", f"{options.checkpoint_suffix}.pt")
