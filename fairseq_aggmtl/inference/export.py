"""Exporting a model to CTranslate2, whose attention converter knows only fairseq's model names."""

import functools
import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from fairseq_aggmtl.alignment.lexical_table import LexicalTable, merge_tables
from fairseq_aggmtl.inference.checkpoints import CheckpointBackend, load_metadata
from fairseq_aggmtl.inference.exported import VOCABULARY_MAP, import_ctranslate2
from fairseq_aggmtl.inference.model_files import find_direction_checkpoint, write_export_manifest
from fairseq_aggmtl.inference.quantization import save_spec
from fairseq_aggmtl.inference.stored_settings import (
    SEARCH_SETTINGS,
    SettingsEntry,
    find_stored_settings,
    store_entries,
)
from fairseq_aggmtl.models.stack import Stack, find_unsupported_feature, fuse_projections
from fairseq_aggmtl.models.target_vocabulary import TargetVocabulary
from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.multitask.tags import TAG_SYMBOLS
from fairseq_aggmtl.multitask.task_set import TaskSet
from fairseq_aggmtl.search.shortlist import format_vocabulary_map, load_lexical_table
from fairseq_aggmtl.storage.fairseq_encoding import check_raw_text_support, compute_pipeline_digest
from fairseq_aggmtl.storage.manifest import write_tokenizer
from fairseq_aggmtl.storage.origin import Origin, is_made_from, write_origin
from fairseq_aggmtl.storage.run import ModelMetadata, find_checkpoint
from fairseq_aggmtl.storage.stock_project import StockProject
from fairseq_aggmtl.tokenization.tokenizer import EOS, PIPELINE, Tokenizer
from fairseq_aggmtl.utils.atomic import write_directory_atomically, write_text
from fairseq_aggmtl.utils.digests import compute_files_digest
from fairseq_aggmtl.utils.errors import UserError

_MAX_POSITIONS = 1024
_ACTIVATIONS = {
    "relu": "RELU",
    "gelu": "GELU",
    "gelu_fast": "GELUTanh",
    "gelu_accurate": "GELUTanh",
}


def export(
    model: Path, out: Path, *, quantization: str, project: StockProject | None = None
) -> None:
    """Each direction gets its best checkpoint, restricted to its target vocabulary."""
    import_ctranslate2()
    metadata = load_metadata(find_checkpoint(model, None), project=project)
    task_set = TaskSet.from_metadata(metadata)
    if PIPELINE in metadata.tokenizer.files:
        check_raw_text_support(metadata.tokenizer, model, task_set.tasks[0].source)
    checkpoints = {
        task.direction: find_direction_checkpoint(model, task.direction, task_set)
        for task in task_set.tasks
    }
    # In the order of format 1, which had one checkpoint for each target.
    by_target = sorted({(direction.target, path) for direction, path in checkpoints.items()})
    digest = compute_files_digest(path for _, path in by_target)
    entries = [
        SettingsEntry(str(direction), [], settings)
        for direction, path in checkpoints.items()
        if (settings := find_stored_settings([model], [path], direction))
    ]
    origin = Origin(
        {
            "checkpoint": digest,
            "--quantization": quantization,
            SEARCH_SETTINGS: entries or None,
            "text encoding": compute_pipeline_digest(metadata.tokenizer),
        },
        None if entries else f"['{digest}', '{quantization}']",
    )
    if is_made_from(out, origin):
        return
    with write_directory_atomically(out) as directory:
        model_names = _write_models(directory, checkpoints, metadata, quantization, project)
        write_tokenizer(directory, metadata.tokenizer)
        if entries:
            store_entries(directory, entries)
        write_origin(directory, origin)
        write_export_manifest(directory, metadata, quantization, model_names)


def _write_models(
    directory: Path,
    checkpoints: Mapping[Direction, Path],
    metadata: ModelMetadata,
    quantization: str,
    project: StockProject | None,
) -> dict[Direction, str]:
    """Returns each direction's subdirectory. Directions with an identical model share one."""
    load_backend = functools.lru_cache(1)(
        lambda path: CheckpointBackend([path], None, "cpu", project)
    )
    model_names: dict[Direction, str] = {}
    tables: defaultdict[str, list[LexicalTable | None]] = defaultdict(list)  # by subdirectory
    names_by_content: dict[tuple[str, tuple[int, ...]], str] = {}
    for direction, path in checkpoints.items():
        backend = load_backend(path)
        backend.metadata.check_dictionary(metadata.tokenizer, metadata.location)
        (model,), tokenizer = backend.models, metadata.tokenizer
        tag_ids = range(len(tokenizer.symbols), len(model.decoder.dictionary))
        ids = TargetVocabulary.from_model(model, direction.target).list_ids(tag_ids)
        content = (_compute_weights_digest(model), tuple(ids))
        if content not in names_by_content:
            name = f"to-{direction.target}"
            name += f"-from-{direction.source}" if (directory / name).exists() else ""
            save_spec(build_spec(model, tokenizer, ids), directory / name, quantization)
            names_by_content[content] = name
        model_names[direction] = name = names_by_content[content]
        tables[name].append(load_lexical_table(backend.members, direction))
        _write_vocabulary_map(directory / name, tables[name], tokenizer, ids)
    return model_names


def _write_vocabulary_map(
    directory: Path, tables: Sequence[LexicalTable | None], tokenizer: Tokenizer, ids: list[int]
) -> None:
    """``tables`` are those of the directions that share the model. A map must serve them all."""
    if all(tables):
        lines = format_vocabulary_map(merge_tables(list(filter(None, tables))), tokenizer, ids)
        write_text(directory / VOCABULARY_MAP, "".join(lines))
    else:
        (directory / VOCABULARY_MAP).unlink(missing_ok=True)


def _compute_weights_digest(model: nn.Module) -> str:
    """Checkpoints of one update have equal weights, but can differ in their training state."""
    digest = hashlib.sha256()
    for weight in model.parameters():
        digest.update(_convert_to_array(weight).tobytes())
    return digest.hexdigest()


@torch.no_grad()
def build_spec(model: Any, tokenizer: Tokenizer, ids: list[int]) -> Any:
    """``ids`` are those that the decoder can output."""
    reason = find_unsupported_feature(model)
    if not reason and (
        model.args.activation_fn not in _ACTIVATIONS or model.args.no_decoder_final_norm
    ):
        reason = "CTranslate2 lacks its activation, or needs the decoder's final norm"
    if reason:
        raise UserError(f"this model cannot be exported: {reason}")
    specs = import_ctranslate2().specs
    activation = getattr(specs.Activation, _ACTIVATIONS[model.args.activation_fn])
    encoder, decoder = (
        spec_class(
            len(stack.layers),
            stack.heads,
            pre_norm=stack.layers[0].normalize_before,
            activation=activation,
        )
        for spec_class, stack in (
            (specs.TransformerEncoderSpec, Stack(model.encoder)),
            (specs.TransformerDecoderSpec, Stack(model.decoder)),
        )
    )
    _fill_stack(encoder, model.encoder)
    _fill_stack(decoder, model.decoder)
    encoder.embeddings[0].weight = _convert_to_array(model.encoder.embed_tokens.weight)
    decoder.embeddings.weight = _convert_to_array(model.decoder.embed_tokens.weight[ids])
    decoder.projection.weight = _convert_to_array(model.decoder.output_projection.weight[ids])

    spec = specs.TransformerSpec(encoder, decoder)
    spec.config.add_source_eos = True
    spec.config.decoder_start_token = tokenizer.symbols[EOS]
    spec.config.layer_norm_epsilon = model.encoder.layers[0].final_layer_norm.eps
    spec.register_source_vocabulary([*tokenizer.symbols, *TAG_SYMBOLS])
    spec.register_target_vocabulary([tokenizer.symbols[index] for index in ids])
    return spec


def _fill_stack(spec: Any, module: Any) -> None:
    spec.scale_embeddings = module.embed_scale
    spec.position_encodings.encodings = _convert_to_array(
        Stack(module).embed_positions(min(_MAX_POSITIONS, module.max_positions()))
    )
    if module.layer_norm is not None:
        _fill_norm(spec.layer_norm, module.layer_norm)
    for layer_spec, layer in zip(spec.layer, module.layers, strict=True):
        attention = layer.self_attn
        _fill_norm(layer_spec.self_attention.layer_norm, layer.self_attn_layer_norm)
        _fill_linears(
            layer_spec.self_attention.linear,
            (attention.q_proj, attention.k_proj, attention.v_proj),
            (attention.out_proj,),
        )
        if cross_attention := getattr(layer, "encoder_attn", None):
            _fill_norm(layer_spec.attention.layer_norm, layer.encoder_attn_layer_norm)
            _fill_linears(
                layer_spec.attention.linear,
                (cross_attention.q_proj,),
                (cross_attention.k_proj, cross_attention.v_proj),
                (cross_attention.out_proj,),
            )
        _fill_norm(layer_spec.ffn.layer_norm, layer.final_layer_norm)
        _fill_linears(
            [layer_spec.ffn.linear_0, layer_spec.ffn.linear_1], (layer.fc1,), (layer.fc2,)
        )


def _fill_linears(specs: list[Any], *groups: tuple[nn.Linear, ...]) -> None:
    for spec, group in zip(specs, groups, strict=True):
        spec.weight, spec.bias = map(_convert_to_array, fuse_projections(*group))


def _fill_norm(spec: Any, norm: nn.LayerNorm) -> None:
    spec.gamma, spec.beta = _convert_to_array(norm.weight), _convert_to_array(norm.bias)


def _convert_to_array(tensor: torch.Tensor) -> np.ndarray:
    """A copy, since CTranslate2 quantizes in place and the model serves further directions."""
    return tensor.detach().numpy().copy()
