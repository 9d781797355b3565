"""Tells the options that a Hydra job was given from those that fairseq's schema supplied.

A resumed run inherits the options that were not given, and our task changes some defaults.
"""

import dataclasses
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import hydra
from fairseq.dataclass.configs import FairseqConfig
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import MISSING, DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from fairseq_aggmtl.utils.errors import UserError


def read_given_options(cfg: DictConfig) -> dict[str, Any]:
    """By section, the resolved values of ``cfg`` that a YAML file or an override has set."""
    given = _remove_unset(_compose_without_defaults())
    # In ``cfg``, the schema's defaults overwrite the values of a file that the primary one extends.
    merged = OmegaConf.merge(OmegaConf.to_container(cfg, enum_to_str=True), given)
    OmegaConf.copy_cache(cfg, merged)  # of resolvers such as ``now``
    try:
        values: Any = OmegaConf.to_container(merged, resolve=True)
    except OmegaConfBaseException as error:
        reason = str(error).splitlines()[0]
        raise UserError(f"cannot resolve {error.full_key}: {reason}") from None
    # Other top-level keys are only there for interpolations to refer to.
    sections = (name for name in given if name in FairseqConfig.__dataclass_fields__)
    return {name: _select_keys(given[name], values[name]) for name in sections}


@contextmanager
def preserve_hydra_state() -> Iterator[None]:
    """fairseq clears Hydra's global state to convert flags, and a sweep's next job needs it."""
    instance = GlobalHydra.instance().hydra
    try:
        yield
    finally:
        GlobalHydra.instance().hydra = instance


def _compose_without_defaults() -> Any:
    """Composes the job's config again, on a schema in which every value is missing."""
    job, store = HydraConfig.get(), ConfigStore.instance()
    schema = {
        field.name: dict.fromkeys(field.default.__dataclass_fields__, MISSING)
        if dataclasses.is_dataclass(field.default)
        else MISSING
        for field in dataclasses.fields(FairseqConfig)
    }
    search_paths = [each for each in job.overrides.hydra if "hydra.searchpath" in each]
    name, original_nodes = str(job.job.config_name), dict(store.repo)
    store.store(name, schema)
    try:
        return OmegaConf.to_container(hydra.compose(name, [*job.overrides.task, *search_paths]))
    finally:
        store.repo = original_nodes


def _remove_unset(node: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: _remove_unset(value) if isinstance(value, dict) else value
        for key, value in node.items()
        if value not in (None, MISSING) and not _is_schema_copy(key, value)
    }


def _select_keys(template: Any, node: Any) -> Any:
    """The part of ``node`` that has the nested keys of ``template``."""
    if not isinstance(template, dict):
        return node
    return {key: _select_keys(child, node[key]) for key, child in template.items()}


def _is_schema_copy(key: str, value: Any) -> bool:
    """As in ``lr: ${optimization.lr}``, by which a component's config reads another section."""
    section = str(value).removeprefix("${").removesuffix(f".{key}}}")
    return value == f"${{{section}.{key}}}" and section in FairseqConfig.__dataclass_fields__
