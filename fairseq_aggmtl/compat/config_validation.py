"""Validates a checkpoint's config before fairseq uses it, so that the config cannot run code."""

import argparse
import ast
import re
import reprlib
from collections.abc import Iterator, Mapping
from typing import Any

from fairseq import models

from fairseq_aggmtl.compat import TASK_NAME, is_own_task, is_registered_task
from fairseq_aggmtl.storage.training_config import CONFIG_KEY
from fairseq_aggmtl.utils.errors import UserError

# Other families load further checkpoints or hub models that their config names.
_TEXT_TO_TEXT_MODELS = ("transformer", "transformer_align", "lstm", "fconv", "lightconv")

# The endings of every field that fairseq passes to eval(), in any model, criterion, optimizer or
# task, since a plugin's class may derive from any of them. A test compares this with its source.
EVALUATED_FIELDS = tuple(
    """
    xformers_att_config adaptive_softmax_cutoff adaptive_input_cutoff character_filters
    encoder_layers decoder_layers conv_feature_layers conv_aggregator_layers
    encoder_attention decoder_attention self_attention gated_attention
    project_input downsample pretrained left_pad_source left_pad_target
    adam_betas adamax_betas lamb_betas adafactor_eps wer_args
    pipeline_balance pipeline_devices pipeline_encoder_balance pipeline_encoder_devices
    pipeline_decoder_balance pipeline_decoder_devices
    """.split()
)
_ARITHMETIC_NODES = (
    *(ast.Expression, ast.Constant, ast.List, ast.Tuple, ast.Dict, ast.Load),
    *(ast.BinOp, ast.UnaryOp, ast.operator, ast.unaryop),
)
_SCALAR_TYPES = (type(None), bool, int, float, str)
# Any OmegaConf interpolation but a plain reference, since ${name:...} calls a registered function.
_RESOLVER_CALL = re.compile(r"\$\{(?![\w.]+\})")


def validate_checkpoint(state: Mapping[str, Any], path: Any) -> None:
    """``state`` is the result of ``torch.load``, before OmegaConf has read any of it."""
    config = state["cfg"]
    # A resumed run takes its flags from the stored settings.
    check_evaluated_fields(config, path)
    check_evaluated_fields(state["task_state"].get(CONFIG_KEY), path)
    # fairseq prefers state["args"] to the config, and a task's field "task" to its name.
    task = config["task"]
    if not is_registered_task(task["_name"]):  # a user's subclass, whose package is not imported
        task["_name"] = TASK_NAME
    if state.get("args") is not None or "task" in task or not is_own_task(task["_name"]):
        raise UserError(f"{path} has been changed to name another task; not loaded")
    model = get_fields(config["model"])
    name = model.get("_name") or model.get("arch")
    if not is_translation_architecture(name):
        raise UserError(
            f"{path} has the architecture {name!r}, which is not a known translation model"
        )


def is_translation_architecture(name: str | None) -> bool:
    """One of fairseq's text-to-text architectures, or any that a plugin has registered."""
    model = models.ARCH_MODEL_REGISTRY.get(name)
    return model is not None and (
        not model.__module__.startswith("fairseq.")
        or models.ARCH_MODEL_NAME_REGISTRY[name] in _TEXT_TO_TEXT_MODELS
    )


def check_evaluated_fields(config: Any, origin: Any) -> None:
    """Raises ``UserError`` if using any value of the nested ``config`` could run code."""
    for name, value in _iterate_leaves(config):
        if isinstance(value, str):
            is_evaluated = name.endswith(EVALUATED_FIELDS)
            is_code = not _is_arithmetic(value) if is_evaluated else _RESOLVER_CALL.search(value)
        else:  # eval() also takes bytes, and any other object can hide fields in its attributes
            is_code = type(value) not in _SCALAR_TYPES
        if is_code:
            raise UserError(
                f"{origin} holds code in {name}, {reprlib.repr(value)}, where a value is expected"
            )


def _iterate_leaves(node: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if type(node) in (dict, argparse.Namespace):
        for key, child in get_fields(node).items():
            yield from _iterate_leaves(child, str(key))
    elif type(node) in (list, tuple):
        for child in node:
            yield from _iterate_leaves(child, name)
    else:
        yield name, node


def get_fields(node: Any) -> Mapping[str, Any]:
    return vars(node) if isinstance(node, argparse.Namespace) else node


def _is_arithmetic(text: str) -> bool:
    """Whether ``text`` is like ``[(512, 3)] * 20``, with no name, call or attribute."""
    try:
        tree = ast.parse(text.strip() or "None", mode="eval")
    except (SyntaxError, ValueError):
        return False
    return "${" not in text and all(isinstance(node, _ARITHMETIC_NODES) for node in ast.walk(tree))
