"""Runs all the sub-batches of a minibatch in one pass, on their non-padding tokens."""

from torch import Tensor

from fairseq_aggmtl.models.attention import compute_attention
from fairseq_aggmtl.models.device_packing import DevicePacking
from fairseq_aggmtl.models.stack import Stack


def encode(encoder: Stack, embeddings: Tensor, source: DevicePacking) -> Tensor:
    def attend_to_self(layer_index: int, rows: Tensor) -> Tensor:
        return compute_attention(encoder.layers[layer_index].self_attn, [(source, 3)], rows)

    return encoder(embeddings, _embed_positions(encoder, source), attend_to_self)


def decode(
    decoder: Stack,
    embeddings: Tensor,
    target: DevicePacking,
    encoded: Tensor,
    source: DevicePacking,
) -> Tensor:
    memory = decoder.project_memory(encoded)

    def attend_to_self(layer_index: int, rows: Tensor) -> Tensor:
        module = decoder.layers[layer_index].self_attn
        return compute_attention(module, [(target, 3)], rows, is_causal=True)

    def attend_to_source(layer_index: int, rows: Tensor) -> Tensor:
        module = decoder.layers[layer_index].encoder_attn
        return compute_attention(module, [(target, 1), (source, 2)], rows, memory[layer_index])

    return decoder(embeddings, _embed_positions(decoder, target), attend_to_self, attend_to_source)


def _embed_positions(stack: Stack, packing: DevicePacking) -> Tensor:
    return stack.embed_positions(packing.max_length).index_select(0, packing.positions)
