"""Stock fairseq, and a plain masked softmax, are the oracles."""

from unittest import mock

import pytest
import torch
from fairseq.criterions.label_smoothed_cross_entropy import LabelSmoothedCrossEntropyCriterion
from fairseq.models.transformer import TransformerModel
from torch.distributions import Categorical, kl_divergence
from torch.nn.functional import scaled_dot_product_attention
from torch.utils._python_dispatch import TorchDispatchMode

from fairseq_aggmtl.models import attention
from fairseq_aggmtl.models.dropout import apply_dropout
from fairseq_aggmtl.models.padded import build_padded_batch
from fairseq_aggmtl.models.precision import CPU_ROW_MULTIPLE
from fairseq_aggmtl.models.target_vocabulary import Columns, TargetVocabulary
from fairseq_aggmtl.training.criterion import compute_sample_loss
from fairseq_aggmtl.training.fused_loss import compute_divergence
from tests.commands import setup_task

STOCK_CRITERION = ["--criterion", "label_smoothed_cross_entropy", "--label-smoothing", 0.1]


def build_components(data, *flags):
    if "--criterion" not in flags:
        flags = ("--softmax-head", 0, *flags)
    layers = ["--encoder-layers", 2, "--decoder-layers", 2]
    task, cfg = setup_task(data, "--dropout", 0, *layers, *flags)
    torch.manual_seed(0)
    model = task.build_model(cfg.model)
    for parameter in model.parameters():  # so that biases and norms are not at their neutral values
        parameter.data += 0.1 * torch.randn_like(parameter)
    return task, cfg, model, task.build_criterion(cfg.criterion)


def collate_first_sample(task, max_tokens=500):
    task.load_dataset("train", data_selector=None)
    return task.get_batch_iterator(task.dataset("train"), max_tokens).first_batch


def pad_sample(sample):
    return [
        (sub_batch, build_padded_batch(sub_batch.indices, sub_batch.source, sub_batch.target))
        for sub_batch in sample["sub_batches"]
    ]


def compute_loss(model, criterion, sample):
    return compute_sample_loss(model, model, criterion, sample)[0]


def sum_logs_by_task(task_names, logs):
    totals = {}
    for name, log in zip(task_names, logs, strict=True):
        for key, value in log.items():
            totals[name, key] = totals.get((name, key), 0) + float(value)
    return totals


def compute_gradients(model, loss):
    model.zero_grad()
    loss.backward()
    return loss.detach(), {
        name: parameter.grad.clone() for name, parameter in model.named_parameters()
    }


def assert_close(actual, expected):
    """By norm, since rounding can put a few inputs on the other side of a ReLU's zero."""
    torch.testing.assert_close(actual[0], expected[0], rtol=1e-5, atol=0)
    for name, gradient in expected[1].items():
        assert (actual[1][name] - gradient).norm() < 5e-4 * gradient.norm() + 1e-4, name


@pytest.mark.parametrize(
    "flags", [[], ["--activation-fn", "gelu", "--encoder-learned-pos", "--no-scale-embedding"]]
)
def test_loss_and_gradients_equal_stock_fairseqs_over_the_full_vocabulary(data, flags):
    task, cfg, model, criterion = build_components(data, "--full-vocabulary", *flags)
    stock = TransformerModel.build_model(cfg.model, task)
    stock.load_state_dict(model.state_dict())
    stock_criterion = LabelSmoothedCrossEntropyCriterion(task, False, 0.1)
    sample = collate_first_sample(task, max_tokens=9000)
    batches = pad_sample(sample)
    assert criterion.can_pack(model) and sum(batch["ntokens"] for _, batch in batches) > 2000

    loss, logs, task_names = compute_sample_loss(model, model, criterion, sample)
    expected_losses, _, expected_logs = zip(
        *(stock_criterion(stock, batch) for _, batch in batches), strict=True
    )
    assert_close(
        compute_gradients(model, loss / 10), compute_gradients(stock, sum(expected_losses) / 10)
    )
    torch.testing.assert_close(
        sum_logs_by_task(task_names, logs),
        sum_logs_by_task([sub_batch.task for sub_batch, _ in batches], expected_logs),
        rtol=1e-5,
        atol=0,
    )


@pytest.mark.parametrize("flags", [[], STOCK_CRITERION])
def test_a_target_vocabulary_is_a_masked_softmax_smoothed_over_its_types(data, flags):
    task, _, model, criterion = build_components(data, *flags)
    sample = collate_first_sample(task)
    actual = compute_gradients(model, compute_loss(model, criterion, sample))

    model.decoder.restriction = None
    expected = 0
    for sub_batch, batch in pad_sample(sample):
        allowed = task.tokenizer.target_vocabularies[sub_batch.stream]
        mask = torch.full((len(task.target_dictionary),), -torch.inf)
        mask[allowed] = 0
        is_token = batch["target"] != task.target_dictionary.pad()
        log_probs = (model(**batch["net_input"])[0] + mask).log_softmax(-1)[is_token]
        target_log_prob = log_probs.gather(1, batch["target"][is_token][:, None]).sum()
        expected -= 0.9 * target_log_prob + 0.1 * (
            log_probs[:, allowed].sum() - target_log_prob
        ) / (len(allowed) - 1)
    assert_close(actual, compute_gradients(model, expected))


def test_the_gpu_path_equals_the_cpu_path(data, monkeypatch):
    """FlashAttention is replaced by its definition, since it needs a GPU."""

    def attend_by_sentence(
        query, key, value, query_offsets, key_offsets, *max_lengths, window_size
    ):
        query_lengths, key_lengths = (each.diff().tolist() for each in (query_offsets, key_offsets))
        assert max_lengths == (max(query_lengths), max(key_lengths))
        sentences = zip(
            query.transpose(0, 1).split(query_lengths, 1),
            *(each.transpose(0, 1).split(key_lengths, 1) for each in (key, value)),
            strict=True,
        )
        is_causal = window_size == (-1, 0)
        attended = [scaled_dot_product_attention(*each, is_causal=is_causal) for each in sentences]
        return torch.cat(attended, 1).transpose(0, 1)

    task, _, model, criterion = build_components(data, "--dropout", 1e-9, "--r-drop", 1)
    sample = collate_first_sample(task)
    expected = compute_gradients(model, compute_loss(model, criterion, sample))
    select_columns = TargetVocabulary.select_columns
    monkeypatch.setattr(
        TargetVocabulary, "select_columns", lambda *args: select_columns(*args).pad_to_multiple(64)
    )
    monkeypatch.setattr(attention, "supports_flash_attention", lambda *_: True)
    monkeypatch.setattr("torch.nn.attention.varlen.varlen_attn", attend_by_sentence)
    actual = compute_gradients(model, compute_loss(model, criterion, sample))
    assert_close(actual, expected)


def test_a_sampled_softmax_averages_to_the_exact_one(data):
    task, _, model, exact_criterion = build_components(data)
    sampled_criterion = task.build_criterion(setup_task(data, "--softmax-head", 100)[1].criterion)
    sample = collate_first_sample(task)
    exact = compute_gradients(model, compute_loss(model, exact_criterion, sample))
    losses = [compute_loss(model, sampled_criterion, sample) for _ in range(40)]
    mean = compute_gradients(model, torch.stack(losses).mean())
    assert losses[0] != losses[1] and abs(mean[0] / exact[0] - 1) < 0.01
    for name in ("encoder.embed_tokens.weight", "decoder.layers.0.fc1.weight"):
        assert (mean[1][name] - exact[1][name]).norm() < 0.1 * exact[1][name].norm()
    model.eval()
    assert compute_loss(model, sampled_criterion, sample) == exact[0]


def test_r_drop_adds_the_divergence_between_two_passes(data):
    first, second, weight = torch.randn(3, 9, 4)
    one, other = (Categorical(logits=rows @ weight.T) for rows in (first, second))
    expected = (kl_divergence(one, other) + kl_divergence(other, one)).sum() / 2
    torch.testing.assert_close(
        compute_divergence(first, second, weight, Columns(None, None)), expected
    )

    task, _, model, criterion = build_components(data, "--dropout", 0.3, "--r-drop", 1)
    sample = collate_first_sample(task)
    losses = []
    for r_drop in (criterion.r_drop, 2, 3):
        criterion.r_drop = r_drop
        torch.manual_seed(0)
        losses.append(compute_loss(model, criterion, sample).item())
    assert losses[2] - losses[1] == pytest.approx(losses[1] - losses[0], rel=1e-2)
    assert losses[1] > losses[0]


def test_r_drop_makes_one_forward_call_and_one_dense_embedding_gradient(data):
    task, _, model, criterion = build_components(data, "--dropout", 0.3, "--r-drop", 1)
    outputs = []  # a distributed wrapper sees what a forward hook sees
    model.register_forward_hook(lambda module, inputs, output: outputs.append(output))
    loss = compute_loss(model, criterion, collate_first_sample(task))
    assert [len(states) for states, _ in outputs] == [2]

    nodes, pending, embedding_use_count = set(), [loss.grad_fn], 0
    while pending:
        for node, _ in pending.pop().next_functions:
            embedding_use_count += getattr(node, "variable", 0) is model.encoder.embed_tokens.weight
            if node is not None and node not in nodes:
                nodes.add(node)
                pending.append(node)
    assert embedding_use_count == 1


class OperatorRecorder(TorchDispatchMode):
    """Records the name and the tensor arguments of each operator call."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        self.calls.append((operator.__name__.split(".")[0], list(filter(torch.is_tensor, args))))
        return operator(*args, **(kwargs or {}))


@pytest.mark.parametrize(
    "flags",
    [[], ["--softmax-head", 100, "--r-drop", 1, "--dropout", 0.1, "--activation-fn", "gelu"]],
)
def test_bfloat16_stays_near_float32_and_multiplies_only_padded_shapes(data, flags):
    task, _, model, criterion = build_components(data, *flags)
    sample = collate_first_sample(task, max_tokens=200)

    def compute_in_precision(*, is_bfloat16):
        torch.manual_seed(0)
        with torch.autocast("cpu", torch.bfloat16, is_bfloat16):
            loss = compute_loss(model, criterion, sample)
        return compute_gradients(model, loss)

    exact_loss, exact = compute_in_precision(is_bfloat16=False)
    with OperatorRecorder() as recorder:
        loss, approximate = compute_in_precision(is_bfloat16=True)
    assert 0 < abs(loss / exact_loss - 1) < 0.01
    for name, gradient in exact.items():
        if not name.endswith("k_proj.bias"):  # its exact gradient is zero
            assert (approximate[name] - gradient).norm() < 0.15 * gradient.norm(), name

    def list_operands(*names):
        return [each for name, tensors in recorder.calls if name in names for each in tensors]

    matrices = [each for each in list_operands("mm", "addmm") if each.dtype == torch.bfloat16]
    sizes = {size for each in matrices for size in each.shape}
    assert {size for size in sizes if size % CPU_ROW_MULTIPLE} == {48, 2 * 48, 3 * 48, 4 * 48}
    assert {each.dtype for each in list_operands("bmm", "native_layer_norm")} == {torch.float32}


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_pass_on_another_device_reads_no_value_and_copies_one_buffer(data, dtype):
    """The meta device has no values, so whatever would wait for a GPU raises an error on it."""
    task, _, model, criterion = build_components(data, "--dropout", 0.1, "--r-drop", 1)
    sub_batches = collate_first_sample(task)["sub_batches"]
    model.to("meta")
    with (
        mock.patch.object(attention, "supports_flash_attention", return_value=True),
        mock.patch(
            "torch.nn.attention.varlen.varlen_attn", lambda q, k, v, *_, **__: q + k[0] + v[0]
        ),
        OperatorRecorder() as recorder,
    ):
        criterion.compute_packed_loss(model, model, sub_batches, dtype)[0].backward()
    copies = [name for name, tensors in recorder.calls if name == "_to_copy" and tensors[0].is_cpu]
    assert len(copies) == 1
    assert {tensors[0].dtype for name, tensors in recorder.calls if name == "addmm"} == {dtype}
    assert model.decoder.layers[0].fc1.weight.grad.dtype == torch.float32


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = apply_dropout(torch.ones(1001, 301), torch.nn.Dropout(0.3))
    assert (dropped == 0).float().mean(0).sub(0.3).abs().max() < 0.07
    assert dropped.mean().item() == pytest.approx(1, abs=0.01)


def test_two_models_of_different_sizes_share_no_config(data):
    small, large = (
        build_components(data, "--encoder-embed-dim", n, "--decoder-embed-dim", n)[2]
        for n in (16, 32)
    )
    assert (small.cfg.encoder.embed_dim, large.cfg.encoder.embed_dim) == (16, 32)
