import pytest
import torch
from fairseq import optim

from fairseq_aggmtl import UserError
from fairseq_aggmtl.training.config import MuonConfig
from fairseq_aggmtl.training.muon import (
    _QUINTICS,
    Muon,
    mark_hidden_matrices,
    orthogonalize_matrices,
)
from tests.commands import setup_task


@pytest.mark.parametrize("columns, scale", [(32, 1), (128, 1e-14)])
def test_updates_are_nearly_orthogonal_and_keep_their_direction(columns, scale):
    torch.manual_seed(0)
    matrices = torch.randn(3, 32, columns) * torch.logspace(0, -0.7, 32)[:, None]
    result = orthogonalize_matrices(matrices * scale)
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    assert torch.linalg.svdvals(result).median() == pytest.approx(1, abs=0.3)
    assert torch.cosine_similarity(result.flatten(1), (left @ right).flatten(1)).min() > 0.9


@pytest.mark.parametrize("columns", [32, 128])
@pytest.mark.parametrize("dtype, tolerance", [(torch.float32, 1e-3), (torch.bfloat16, 0.15)])
def test_the_iteration_applies_its_polynomials_to_the_singular_values(columns, dtype, tolerance):
    torch.manual_seed(0)
    matrices = torch.randn(3, 32, columns) * torch.logspace(0, -2, 32)[:, None]
    left, values, right = torch.linalg.svd(matrices.double(), full_matrices=False)
    values = values / values.norm(4, dim=1, keepdim=True)
    for a, b, c in _QUINTICS:
        values = a * values + b * values**3 + c * values**5
    expected = left * values[:, None] @ right
    assert (
        orthogonalize_matrices(matrices.to(dtype)) - expected
    ).norm() < tolerance * expected.norm()
    assert not orthogonalize_matrices(torch.zeros(1, 32, columns, dtype=dtype)).any()


@pytest.mark.parametrize("max_norm", [0, 1, 1e6])
def test_deferred_scaling_and_clipping_give_fairseqs_gradients(max_norm):
    model = torch.nn.Linear(8, 6)
    mark_hidden_matrices(model, dictionary_size=0)
    params = list(model.parameters())
    optimizer = Muon(MuonConfig(lr=[0.1]), params)
    gradients, results = list(map(torch.randn_like, params)), []
    for implementation in (optim.FairseqOptimizer, Muon):
        for parameter, gradient in zip(params, gradients, strict=True):
            parameter.grad = gradient.clone()
        implementation.multiply_grads(optimizer, 0.25)
        norm = implementation.clip_grad_norm(optimizer, max_norm)
        implementation.step(optimizer)
        results.append((norm, [parameter.grad for parameter in params]))
    torch.testing.assert_close(*results)


def test_muon_takes_the_hidden_matrices_and_adam_the_rest(data):
    task, cfg = setup_task(data)
    model = task.build_model(cfg.model)
    optimizer = optim.build_optimizer(cfg.optimizer, list(model.parameters()))
    optimizer.backward(sum(parameter.sum() for parameter in model.parameters()))
    optimizer.step()
    adam_shapes = [state["exp_avg"].shape for state in optimizer.state_dict()["state"].values()]
    named = model.named_parameters()
    assert adam_shapes == [p.shape for name, p in named if p.ndim == 1 or "embed" in name]
    assert len(list(optimizer.params)) == len(list(model.parameters()))


def test_amp_unscales_once_skips_overflows_and_saves_the_whole_state(data):
    task, cfg = setup_task(data)

    def run_steps(loss_factors, *, use_amp):
        torch.manual_seed(0)
        params = list(task.build_model(cfg.model).parameters())
        optimizer = optim.build_optimizer(cfg.optimizer, params)
        if use_amp:
            optimizer = optim.AMPOptimizer(cfg, params, optimizer)
            optimizer._grad_scaler = torch.amp.GradScaler("cpu", init_scale=128)
        for factor in loss_factors:
            optimizer.zero_grad()
            optimizer.backward(factor * sum((p - 1).square().sum() for p in params))
            optimizer.clip_grad_norm(1)
            optimizer.step()
        state = optimizer.state_dict()
        return params, state["momenta"], state["state"]

    actual = run_steps([1, torch.inf, 2], use_amp=True)
    torch.testing.assert_close(actual, run_steps([1, 2], use_amp=False), rtol=0, atol=0)


def test_flattened_parameters_are_refused():
    with pytest.raises(UserError, match="--autocast in place of --fp16"):
        Muon(MuonConfig(lr=[0.1]), [torch.nn.Parameter(torch.zeros(10))])


def test_the_learning_rate_warms_up_and_falls_to_zero(data):
    task, cfg = setup_task(
        data, "--lr", 1, "--max-update", 100, "--warmup-updates", 10, "--decay-share", 0.5
    )
    optimizer = optim.build_optimizer(cfg.optimizer, list(task.build_model(cfg.model).parameters()))
    schedule = optim.lr_scheduler.build_lr_scheduler(cfg.lr_scheduler, optimizer)
    assert [schedule.step_update(n) for n in (0, 9, 50, 75, 100)] == [0.1, 1, 1, 0.5, 0]
