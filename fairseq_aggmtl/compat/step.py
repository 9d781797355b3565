"""Corrects the seeds and batches of fairseq's training step, and reduces its overhead."""

import functools
from typing import Any

import numpy as np
import torch
from fairseq.trainer import Trainer
from torch import Tensor

# What a step reads from the config, about forty times in all. None changes during a run.
_CONSTANT_OPTIONS = {
    "common": "seed amp fp16 bf16 on_cpu_convert_precision empty_cache_freq",
    "distributed_training": "distributed_world_size ddp_backend",
    "optimization": "use_bmuf clip_norm",
    "ema": "store_ema",
}


def patch_step(trainer: Trainer) -> None:
    """On this instance alone, so that the class stays as it is."""
    trainer._set_seed = functools.partial(_set_independent_seed, trainer)
    trainer.train_step = functools.partial(_train_on_nonempty_samples, trainer)
    trainer.clip_grad_norm = functools.partial(_clip_and_read_norm, trainer)
    # OmegaConf resolves an attribute very slowly, but only if the object itself lacks it.
    for name, options in _CONSTANT_OPTIONS.items():
        section = vars(trainer.cfg)[name] = trainer.cfg[name]
        vars(section).update({option: section[option] for option in options.split()})


def start_log_transfer(log: dict[str, Any]) -> dict[str, Any]:
    """``log`` on the host, by one asynchronous copy. Its meters would each wait for the GPU.

    The values are valid after ``_clip_and_read_norm``. Several ranks sum their logs before that.
    """
    scalars = {key: value for key, value in log.items() if _is_device_scalar(value)}
    if not scalars or torch.distributed.is_initialized():
        return log
    values = torch.stack(list(scalars.values())).detach().to("cpu", non_blocking=True)
    return log | dict(zip(scalars, values.unbind(), strict=True))


def _is_device_scalar(value: Any) -> bool:
    return torch.is_tensor(value) and value.is_cuda and value.is_floating_point() and not value.ndim


def _clip_and_read_norm(trainer: Trainer, max_norm: float) -> Tensor:
    """The one wait for the GPU in a step: no update may be applied before its norm is checked.

    The host then logs, and packs the next minibatch, while the GPU runs the optimizer.
    """
    return type(trainer).clip_grad_norm(trainer, max_norm).cpu()


def _set_independent_seed(trainer: Trainer) -> None:
    """fairseq seeds dropout with seed + update, so two seeds share their masks."""
    key = [trainer.cfg.common.seed, trainer.get_num_updates(), trainer.data_parallel_rank, 3]
    seed = int(np.random.SeedSequence(key).generate_state(1)[0])
    torch.default_generator.manual_seed(seed)
    if trainer.cuda:
        torch.cuda.manual_seed(seed)


def _train_on_nonempty_samples(trainer: Trainer, samples: list[Any], **kwargs: Any) -> Any:
    """If a rank's last minibatch is empty, fairseq omits its others from the sample size."""
    return type(trainer).train_step(trainer, list(filter(None, samples)) or samples, **kwargs)
