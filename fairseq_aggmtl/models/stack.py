"""The arithmetic of fairseq's Transformer layers, on rows of tokens with no batch or padding.

Only attention needs to know which rows form a sentence, so the caller supplies it. Training and
search differ in nothing else.
"""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import torch
import torch.nn.functional as F
from fairseq.models.transformer import TransformerModelBase
from torch import Tensor, nn

from fairseq_aggmtl.models.dropout import apply_dropout
from fairseq_aggmtl.models.precision import cast_rows, restore_rows
from fairseq_aggmtl.tokenization.tokenizer import EOS

# (layer index, projected rows) -> attended rows. Self-attention gets query, key and value.
Attend = Callable[[int, Tensor], Tensor]
Weights = tuple[Tensor, Tensor]  # weight and bias

_UNSUPPORTED_OPTIONS = (
    "adaptive_softmax_cutoff",
    "base_layers",
    "checkpoint_activations",
    "cross_self_attention",
    "decoder_layerdrop",
    "encoder_layerdrop",
    "layernorm_embedding",
    "no_cross_attention",
    "no_token_positional_embeddings",
    "quant_noise_pq",
    "quant_noise_scalar",
)


def find_unsupported_feature(model: nn.Module) -> str | None:
    """Why a model cannot run on a ``Stack``, if it cannot."""
    if not isinstance(model, TransformerModelBase) or type(model).__name__ not in (
        "TransformerModel",
        "AggTransformer",
    ):
        return "it is not a plain Transformer"
    if model.decoder.project_in_dim is not None or model.decoder.project_out_dim is not None:
        return "its decoder's input or output dimension differs from its layers'"
    used_options = [name for name in _UNSUPPORTED_OPTIONS if getattr(model.args, name, None)]
    return f"it uses --{used_options[0].replace('_', '-')}" if used_options else None


def fuse_projections(*projections: nn.Linear) -> Weights:
    """The weight and bias that do several projections in one multiplication."""
    if len(projections) == 1:
        return projections[0].weight, projections[0].bias
    return torch.cat([p.weight for p in projections]), torch.cat([p.bias for p in projections])


def _cast_projections(
    groups: Sequence[Sequence[nn.Linear]], dtype: torch.dtype | None
) -> list[Weights]:
    """``fuse_projections`` of each group, in ``dtype`` if there is one."""
    if dtype is None:
        return [fuse_projections(*group) for group in groups]
    # One cast for all the weights of an input size: each call costs a GPU's host a kernel launch.
    weights: dict[nn.Linear, Weights] = {}
    for input_size in {group[0].in_features for group in groups}:
        selected = [group for group in groups if group[0].in_features == input_size]
        sizes = [sum(member.out_features for member in group) for group in selected]
        fused = fuse_projections(*chain.from_iterable(selected))
        weight, bias = (each.to(dtype).split(sizes) for each in fused)
        weights |= {group[0]: (weight[i], bias[i]) for i, group in enumerate(selected)}
    return [weights[group[0]] for group in groups]


def _list_projections(layer: Any) -> list[Sequence[nn.Linear]]:
    """The groups of linear modules that share an input."""
    own = layer.self_attn
    groups = [[own.q_proj, own.k_proj, own.v_proj], [own.out_proj], [layer.fc1], [layer.fc2]]
    if cross := getattr(layer, "encoder_attn", None):
        groups += [[cross.q_proj], [cross.k_proj, cross.v_proj], [cross.out_proj]]
    return list(groups)


class Stack:
    """An encoder or a decoder, for one forward pass or one search."""

    def __init__(self, module: Any, dtype: torch.dtype | None = None) -> None:
        """With a ``dtype``, the projections and the feed-forward blocks are computed in it."""
        self.module = module
        self.layers: Sequence[Any] = list(module.layers)
        self.heads: int = self.layers[0].self_attn.num_heads
        self._dtype = dtype
        groups = [group for layer in self.layers for group in _list_projections(layer)]
        # The key of a group is its first module.
        self._weights = {
            group[0]: weights
            for group, weights in zip(groups, _cast_projections(groups, dtype), strict=True)
        }

    def embed_positions(self, length: int) -> Tensor:
        """[length, embed_dim]"""
        tokens = torch.full((1, length), EOS, device=self.module.embed_tokens.weight.device)
        return self.module.embed_positions(tokens)[0]

    def project_memory(self, encoded: Tensor) -> list[Tensor]:
        """Each decoder layer's keys and values for the encoder's rows."""
        return [self._project(layer.encoder_attn.k_proj, encoded) for layer in self.layers]

    def __call__(
        self,
        embeddings: Tensor,
        positions: Tensor,
        attend_to_self: Attend,
        attend_to_source: Attend | None = None,
    ) -> Tensor:
        x = torch.add(positions, embeddings, alpha=self.module.embed_scale)
        x = apply_dropout(x, self.module.dropout_module)
        for index, layer in enumerate(self.layers):
            blocks = [(attend_to_self, layer.self_attn, layer.self_attn_layer_norm)]
            if attend_to_source:
                blocks.append((attend_to_source, layer.encoder_attn, layer.encoder_attn_layer_norm))
            for attend, attention, norm in blocks:
                projected = self._project(attention.q_proj, _apply_pre_norm(layer, norm, x))
                output = self._project(attention.out_proj, attend(index, projected))
                x = _add_residual(layer, norm, x, output)
            norm = layer.final_layer_norm
            output = self._apply_feed_forward(layer, _apply_pre_norm(layer, norm, x))
            x = _add_residual(layer, norm, x, output)
        return x if self.module.layer_norm is None else self.module.layer_norm(x)

    def _project(self, key: nn.Linear, x: Tensor) -> Tensor:
        return restore_rows(F.linear(cast_rows(x, self._dtype), *self._weights[key]), x)

    def _apply_feed_forward(self, layer: Any, x: Tensor) -> Tensor:
        hidden = F.linear(cast_rows(x, self._dtype), *self._weights[layer.fc1])
        hidden = hidden.relu_() if layer.activation_fn is F.relu else layer.activation_fn(hidden)
        hidden = apply_dropout(hidden, layer.activation_dropout_module)
        return restore_rows(F.linear(hidden, *self._weights[layer.fc2]), x)


def _apply_pre_norm(layer: Any, norm: nn.Module, x: Tensor) -> Tensor:
    return norm(x) if layer.normalize_before else x


def _add_residual(layer: Any, norm: nn.Module, x: Tensor, output: Tensor) -> Tensor:
    output = apply_dropout(output, layer.dropout_module)
    x = output.add_(x) if output.dtype == x.dtype else x + output
    return x if layer.normalize_before else norm(x)
