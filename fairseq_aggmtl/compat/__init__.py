"""Every patch to fairseq, with its reason. Each acts only on this plugin's task or checkpoints."""

import os
from collections.abc import Mapping
from typing import Any

TASK_NAME = "agg_multitask"


def is_registered_task(name: object) -> bool:
    return _get_task_class(name) is not None


def is_own_task(name: object) -> bool:
    """Whether ``name`` is our task's, or that of a subclass that is already registered."""
    return name == TASK_NAME or getattr(_get_task_class(name), "requires_own_checkpoints", False)


def has_plugin_directory(options: Mapping[str, Any]) -> bool:
    user_dir = options.get("user_dir")
    return bool(user_dir) and os.path.basename(os.path.abspath(str(user_dir))) == "fairseq_aggmtl"


def selects_own_task(options: Mapping[str, Any]) -> bool:
    """``from_pretrained`` passes no task, so there ``user_dir`` selects ours."""
    task = options.get("task")
    return is_own_task(task) or (task is None and has_plugin_directory(options))


def _get_task_class(name: object) -> type | None:
    from fairseq import tasks  # not at the top, since quiet_import must be the first to import it

    return tasks.TASK_REGISTRY.get(name)
