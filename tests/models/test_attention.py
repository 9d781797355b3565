"""torch's attention, on one sentence at a time, is the oracle."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention

from fairseq_aggmtl.batching.packing import pack_rows
from fairseq_aggmtl.models.attention import compute_attention
from fairseq_aggmtl.models.device_packing import DevicePacking
from fairseq_aggmtl.storage.streams import RaggedArray

HEADS, HEAD_DIM = 2, 3
SOURCE_SIZES, TARGET_SIZES = [[4, 2, 1], [9], [3, 3]], [[1, 3, 2], [2], [5, 1]]


def build_packing(sub_batches, *, pad_left):
    arrays = [RaggedArray(np.ones(sum(sizes), int), np.array(sizes)) for sizes in sub_batches]
    return DevicePacking(pack_rows(arrays, pad_left=pad_left), torch.device("cpu"))


def build_case(kind, dropout_rate=0.0):
    """A function that attends, and its arguments."""
    torch.manual_seed(0)
    source = build_packing(SOURCE_SIZES, pad_left=True)
    target = build_packing(TARGET_SIZES, pad_left=False)
    layouts = {
        "encoder": [(source, 3)],
        "causal": [(target, 3)],
        "cross": [(target, 1), (source, 2)],
    }[kind]
    module = SimpleNamespace(
        num_heads=HEADS, head_dim=HEAD_DIM, dropout_module=torch.nn.Dropout(dropout_rate)
    )

    def attend(*projections):
        torch.manual_seed(1)  # the same dropout mask in each call
        return compute_attention(module, layouts, *projections, is_causal=kind == "causal")

    return attend, [
        torch.randn(len(packing.ids), count * HEADS * HEAD_DIM).double().requires_grad_()
        for packing, count in layouts
    ]


@pytest.mark.parametrize(
    "kind, query_sizes, key_sizes",
    [
        ("encoder", SOURCE_SIZES, SOURCE_SIZES),
        ("causal", TARGET_SIZES, TARGET_SIZES),
        ("cross", TARGET_SIZES, SOURCE_SIZES),
    ],
)
def test_outputs_and_gradients_equal_those_of_each_sentence_alone(kind, query_sizes, key_sizes):
    attend, projections = build_case(kind)
    parts = [part for rows in projections for part in rows.split(HEADS * HEAD_DIM, 1)]
    sentences = (
        part.unflatten(1, (HEADS, -1)).transpose(0, 1).split(np.concatenate(sizes).tolist(), 1)
        for part, sizes in zip(parts, (query_sizes, key_sizes, key_sizes), strict=True)
    )
    attended = [
        scaled_dot_product_attention(*each, is_causal=kind == "causal")
        for each in zip(*sentences, strict=True)
    ]
    actual, expected = attend(*projections), torch.cat(attended, 1).transpose(0, 1).flatten(1)
    torch.testing.assert_close(actual, expected)
    gradient = torch.randn_like(actual)
    torch.testing.assert_close(
        *(torch.autograd.grad(each, projections, gradient) for each in (actual, expected))
    )


def test_the_gradient_under_attention_dropout_matches_finite_differences():
    attend, projections = build_case("cross", dropout_rate=0.4)
    assert not torch.allclose(attend(*projections), build_case("cross")[0](*projections))
    assert torch.autograd.gradcheck(attend, projections, fast_mode=True)
