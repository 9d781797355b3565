"""Lists the flags of a fairseq component, which fairseq only adds to a command's parser."""

import argparse
from typing import Any

from fairseq.dataclass.utils import gen_parser_from_dataclass


def list_component_actions(component: Any) -> list[argparse.Action]:
    """``component`` is a registered task, model, criterion, optimizer, scheduler or encoder."""
    parser = argparse.ArgumentParser(add_help=False)
    if hasattr(component, "add_args"):
        component.add_args(parser)
    elif dataclass := getattr(component, "__dataclass", None):
        gen_parser_from_dataclass(parser, dataclass())
    return parser._actions
