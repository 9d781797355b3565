"""Lets a user's subclass of our task be registered without a config class of its own."""

from fairseq import tasks

_DATACLASS = "__dataclass"  # register_task sets it, and to None if it is given none


def inherit_dataclass(task_class: type) -> None:
    """Without a config class, fairseq would parse none of the task's flags."""
    if vars(task_class).get(_DATACLASS, True) is not None:
        return
    inherited = next(filter(None, (vars(base).get(_DATACLASS) for base in task_class.__mro__)))
    name = next(name for name, each in tasks.TASK_REGISTRY.items() if each is task_class)
    del tasks.TASK_REGISTRY[name]
    tasks.TASK_CLASS_NAMES.remove(task_class.__name__)
    tasks.register_task(name, dataclass=inherited)(task_class)
