"""The plugin's section of ``fairseq-train --help``.

fairseq prints its help before it adds the flags of any task, model or optimizer.
"""

import argparse
from collections.abc import Iterator
from typing import Any

from fairseq.models import ARCH_MODEL_REGISTRY
from fairseq.registry import REGISTRIES
from fairseq.tasks import TASK_REGISTRY

from fairseq_aggmtl.compat import TASK_NAME
from fairseq_aggmtl.compat.components import list_component_actions
from fairseq_aggmtl.storage.training_config import format_flag
from fairseq_aggmtl.training.flag_rules import DECODING_ARGUMENTS

_EXAMPLE = f"""\
Example:
  fairseq-train data --user-dir fairseq_aggmtl --task {TASK_NAME} \\
    $(aggmtl preset tiny) --aux-tasks st-jj --save-dir run
"""


class _HelpFormatter(argparse.RawDescriptionHelpFormatter):
    def _get_help_string(self, action: argparse.Action) -> str | None:
        has_default = action.nargs != 0 and action.default not in (None, argparse.SUPPRESS)
        return f"{action.help} (default: %(default)s)" if has_default else action.help


def format_plugin_help(*task_actions: argparse.Action) -> str:
    """``task_actions`` are listed after the task's own."""
    parser = argparse.ArgumentParser(
        usage=argparse.SUPPRESS,
        description="Flags of fairseq_aggmtl",
        epilog=_EXAMPLE,
        formatter_class=_HelpFormatter,
        add_help=False,
    )
    for title, actions in _list_sections(task_actions):
        # Two components may have a flag of the same name, which add_argument would refuse.
        parser.add_argument_group(title)._group_actions.extend(
            action for action in actions if action.help and action.dest not in DECODING_ARGUMENTS
        )
    return parser.format_help()


def _list_sections(task_actions: Any) -> Iterator[tuple[str, list[argparse.Action]]]:
    yield f"--task {TASK_NAME}", [*list_component_actions(TASK_REGISTRY[TASK_NAME]), *task_actions]
    architectures = _select_own_components(ARCH_MODEL_REGISTRY)
    inherited = {each.dest for each in list_component_actions(ARCH_MODEL_REGISTRY["transformer"])}
    actions = list_component_actions(next(iter(architectures.values())))
    yield (
        f"--arch {', '.join(architectures)} (beside the flags of fairseq's transformer)",
        [action for action in actions if action.dest not in inherited],
    )
    for kind, registry in REGISTRIES.items():
        for name, component in _select_own_components(registry["registry"]).items():
            yield f"{format_flag(kind)} {name}", list_component_actions(component)


def _select_own_components(registry: dict[str, type]) -> dict[str, type]:
    return {
        name: component
        for name, component in registry.items()
        if component.__module__.startswith("fairseq_aggmtl.")
    }
