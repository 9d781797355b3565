"""Converts between a Hydra config and the flags of ``fairseq-train``.

``fairseq-hydra-train`` runs the equivalent flags, so that both commands have one implementation of
the defaults, the checks and the stored training config.
"""

import argparse
import dataclasses
import logging
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fairseq import options
from fairseq.dataclass.configs import FairseqConfig
from fairseq.models import ARCH_CONFIG_REGISTRY, ARCH_MODEL_REGISTRY
from fairseq.registry import REGISTRIES
from fairseq.tasks import TASK_REGISTRY
from fairseq_cli import train
from omegaconf import DictConfig

from fairseq_aggmtl.compat.components import list_component_actions
from fairseq_aggmtl.compat.hydra_job import preserve_hydra_state, read_given_options
from fairseq_aggmtl.compat.process import configure_command_process
from fairseq_aggmtl.storage.training_config import format_flag, format_value
from fairseq_aggmtl.training.arguments import add_run_config_flag
from fairseq_aggmtl.utils.errors import UserError

# By section, the argument that its ``_name`` gives, and that argument's choices.
_COMPONENTS = {
    "task": ("task", TASK_REGISTRY),
    "model": ("arch", ARCH_MODEL_REGISTRY),
    **{name: (name, registry["registry"]) for name, registry in REGISTRIES.items()},
}
_FIXED_SECTIONS = ("common", "dataset", "optimization", "checkpoint", "distributed_training")
_INPUT_PATHS = frozenset(
    "data user_dir finetune_from_model restore_file continue_once ja_dict bpe_codes "
    "sentencepiece_model encoder_embed_path decoder_embed_path".split()
)


def run_hydra_job(cfg: DictConfig, launch_directory: str) -> None:
    """``launch_directory`` is where the command started; Hydra may have left it since."""
    configure_command_process()
    logging.getLogger("fairseq.utils").addFilter(_omits_import_note)
    original_arguments = sys.argv
    try:
        flags = convert_config_to_flags(read_given_options(cfg), Path(launch_directory))
        sys.argv = [sys.argv[0], f"--user-dir={Path(__file__).parents[1]}", *flags]
        with preserve_hydra_state():
            train.cli_main()
    except UserError as error:  # Hydra would print a traceback
        sys.exit(f"{Path(sys.argv[0]).name}: {error}")
    except SystemExit as error:
        if error.code:  # otherwise the run was already finished, and a sweep continues
            raise
    finally:
        sys.argv = original_arguments


def convert_config_to_flags(config: Mapping[str, Any], launch_directory: Path) -> list[str]:
    """``config`` has only the given options. The key ``aux_ratio`` is the flag ``--aux-ratio``."""
    sections = {
        name: dict(section) if isinstance(section, Mapping) else {"_name": section}
        for name, section in config.items()
    }
    components = _pop_component_names(sections)
    actions = _index_actions(components)
    architecture_defaults = argparse.Namespace()
    if "model" in components:
        ARCH_CONFIG_REGISTRY[components["model"]](architecture_defaults)

    flags = [f"{format_flag(_COMPONENTS[name][0])}={value}" for name, value in components.items()]
    given: dict[str, tuple[str, Any]] = {}
    for section_name, section in sections.items():
        for key, action, value in _iterate_options(section_name, section, actions):
            other_key, other_value = given.setdefault(action.dest, (key, value))
            if other_value != value:
                raise UserError(f"{other_key} is {other_value} but {key} is {value}; keep one")
            if value is False and getattr(architecture_defaults, action.dest, None) is True:
                raise UserError(f"{key} is always true in {components['model']}; leave it out")
            if other_key == key:  # the data directory comes first, where no flag can take it
                index = len(flags) if action.option_strings else 0
                flags[index:index] = _format_option(key, action, value, launch_directory)
    if "data" not in given:
        raise UserError("task.data is required; add task.data=DIRECTORY to the command")
    if launch_directory != Path.cwd():  # so that the printed paths work in the user's shell
        _, save_directory = given.get("save_dir", ("", actions["--save-dir"].default))
        flags.append(f"--save-dir={os.path.abspath(save_directory)}")
    return flags


def convert_flags_to_config(flags: Sequence[str]) -> dict[str, dict[str, Any]]:
    """``flags`` are long options, each followed by its value if it takes one. The last wins."""
    values = dict(zip(flags, [*flags[1:], ""], strict=True))
    components = {
        section: values[format_flag(argument)]
        for section, (argument, _) in _COMPONENTS.items()
        if format_flag(argument) in values
    }
    section_by_argument = _map_arguments_to_sections(components)
    actions = _index_actions(components)
    config: dict[str, dict[str, Any]] = {name: {"_name": each} for name, each in components.items()}
    component_arguments = {argument for argument, _ in _COMPONENTS.values()}
    for flag, text in values.items():
        if flag.startswith("--") and (action := actions[flag]).dest not in component_arguments:
            section = config.setdefault(section_by_argument[action.dest], {})
            section[action.dest] = _parse_value(action, text)
    return config


def _omits_import_note(record: logging.LogRecord) -> bool:
    return not record.getMessage().endswith("has already been imported.")


def _pop_component_names(sections: Mapping[str, dict[str, Any]]) -> dict[str, str]:
    names = {}
    for section_name, section in sections.items():
        name = section.pop("_name", None)
        if section_name not in _COMPONENTS:
            continue
        argument, choices = _COMPONENTS[section_name]
        if name := section.pop(argument, name):  # as in `model: {_name: lstm, arch: lstm_luong}`
            if name not in choices:
                raise UserError(
                    f"{section_name}._name {name} is not registered; check its spelling"
                )
            names[section_name] = name
    return names


def _list_section_actions(section: str, component_name: str) -> list[argparse.Action]:
    return list_component_actions(_COMPONENTS[section][1][component_name])


def _index_actions(components: Mapping[str, str]) -> dict[str, argparse.Action]:
    """By each spelling of its flag, and by that of its argument's name."""
    parser = options.get_training_parser()
    add_run_config_flag(parser)
    defaults = {name: each["default"] for name, each in REGISTRIES.items() if each["default"]}
    actions = list(parser._actions)
    for section, name in (defaults | dict(components)).items():
        actions += _list_section_actions(section, name)
    actions += _list_section_actions("task", "translation")  # our task rewrites or refuses these
    return {
        flag: action
        for action in reversed(actions)  # fairseq keeps the first of two with one name
        for flag in (format_flag(action.dest), *action.option_strings)
    }


def _map_arguments_to_sections(components: Mapping[str, str]) -> dict[str, str]:
    sections: dict[str, str] = {}
    for name in _FIXED_SECTIONS:
        schema: Any = FairseqConfig.__dataclass_fields__[name].default
        for field in dataclasses.fields(schema):
            sections.setdefault(field.name, name)
    for section, name in components.items():
        for action in _list_section_actions(section, name):
            sections.setdefault(action.dest, section)
    return sections


def _iterate_options(
    prefix: str, node: Mapping[str, Any], actions: Mapping[str, argparse.Action]
) -> Iterator[tuple[str, argparse.Action, Any]]:
    """Each dotted key with its action and value. ``model.encoder.layers`` is --encoder-layers."""
    for name, value in node.items():
        key = f"{prefix}.{name}"
        if value is None:
            continue
        if action := actions.get(format_flag("_".join(key.split(".")[1:]))):
            yield key, action, value
        elif isinstance(value, Mapping):
            yield from _iterate_options(key, value, actions)
        else:
            raise UserError(
                f"{key} is not an option of fairseq-train with this task, model, criterion, "
                "optimizer and scheduler; correct it or remove it"
            )


def _format_option(
    key: str, action: argparse.Action, value: Any, launch_directory: Path
) -> list[str]:
    if action.nargs == 0:
        if not isinstance(value, bool):
            raise UserError(f"{key} must be true or false, not {value!r}")
        enabling_value = action.const is not False
        return [action.option_strings[0]] if value == enabling_value else []
    if isinstance(value, Mapping):
        value = [f"{name}={each}" for name, each in value.items()]
    # YAML reads the on and off of autocast as booleans, and format_value restores them.
    text = (
        str(value) if action.dest != "autocast" and value in (True, False) else format_value(value)
    )
    if action.dest in _INPUT_PATHS and launch_directory != Path.cwd():
        text = os.pathsep.join(
            _locate_input(each, launch_directory) for each in text.split(os.pathsep)
        )
    return [f"{action.option_strings[0]}={text}" if action.option_strings else text]


def _locate_input(path: str, launch_directory: Path) -> str:
    is_in_launch_directory = not Path(path).exists() and (launch_directory / path).exists()
    return str(launch_directory / path) if is_in_launch_directory else path


def _parse_value(action: argparse.Action, text: str) -> Any:
    if action.nargs == 0:
        return action.const
    if callable(action.type):
        return action.type(text)
    return int(text) if text.isdigit() else text  # fairseq gives --max-tokens-valid no type
