"""Measures how fast this machine trains and searches a model."""

import time
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import numpy as np
import torch
from fairseq import options, tasks
from fairseq.dataclass.utils import convert_namespace_to_omegaconf
from fairseq.trainer import Trainer

import fairseq_aggmtl.tasks  # noqa: F401 (registers the task)
from fairseq_aggmtl.compat import TASK_NAME
from fairseq_aggmtl.compat.step import patch_step
from fairseq_aggmtl.models.padded import pad_rows
from fairseq_aggmtl.multitask.task_set import TaskSet
from fairseq_aggmtl.planning.stages import Speed
from fairseq_aggmtl.search.settings import DecodingConfig
from fairseq_aggmtl.storage.streams import RaggedArray

_MIN_STEPS, _MAX_STEPS = 3, 100
_SEARCH_TOKENS = {"cpu": 2000, "cuda": 20_000}


def build_trainer(data_directory: Path, flags: Sequence[str]) -> Trainer:
    """The trainer of a ``fairseq-train`` command, without a run directory."""
    arguments = [str(data_directory), "--task", TASK_NAME, *flags]
    cfg = convert_namespace_to_omegaconf(
        options.parse_args_and_arch(options.get_training_parser(), arguments)
    )
    task = tasks.setup_task(cfg.task)
    trainer = Trainer(cfg, task, task.build_model(cfg.model), task.build_criterion(cfg.criterion))
    patch_step(trainer)
    return trainer


def measure_speed(data_directory: Path, flags: Sequence[str], seconds: float) -> Speed:
    """Trains for about ``seconds``, and searches one batch."""
    trainer = build_trainer(data_directory, flags)
    epoch = trainer.get_train_iterator(1)
    trainer.begin_epoch(1)
    times = [time.perf_counter()]
    for sample in islice(cycle(epoch.next_epoch_itr()), _MAX_STEPS):
        trainer.train_step([sample])
        times.append(time.perf_counter())
        if len(times) > _MIN_STEPS and times[-1] - times[0] > seconds:
            break
    update_freq = trainer.cfg.optimization.update_freq[-1]
    return Speed(
        update_seconds=median(np.diff(times)) * update_freq,
        pass_updates=len(epoch) / update_freq,
        search_token_seconds=_measure_search(trainer),
    )


@torch.no_grad()
def _measure_search(trainer: Trainer) -> float:
    """The seconds for each source token. The untrained model writes as many as it reads."""
    task, model = trainer.task, trainer.get_model().eval()
    directed_task = TaskSet.from_metadata(task.metadata).tasks[0]
    stream = task.data.get_corpus("train", directed_task.direction).get_stream(directed_task.source)
    length = int(np.ceil(stream.sizes.mean()))
    row_count = max(min(_SEARCH_TOKENS[trainer.device.type], len(stream.ids)) // length, 1)
    rows = RaggedArray(np.resize(stream.ids, row_count * length), np.full(row_count, length))
    config = DecodingConfig(min_len=min(length, 1000), text_processing=False)
    generator = task.create_generator([model], [task.metadata], directed_task, config)
    start = time.perf_counter()
    generator.search(pad_rows(rows, left=True), [config.min_len] * row_count)
    return (time.perf_counter() - start) / len(rows.ids)
