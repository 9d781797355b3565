"""Muon on the hidden weight matrices, and Adam on embeddings, norms and biases."""

import ast
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from fairseq.optim import FairseqOptimizer, register_optimizer
from torch import Tensor, nn

from fairseq_aggmtl.training.config import MuonConfig
from fairseq_aggmtl.utils.errors import UserError

_MARKER_ATTRIBUTE = "is_hidden_matrix"
# Each odd quintic is the minimax approximation of 1 on the range that the one before leaves. The
# three take singular values from 0.01 to 1 into 0.72 to 1.28.
_QUINTICS = ((8.0172, -22.941, 16.6113), (3.6119, -2.6521, 0.5123), (2.661, -1.9451, 0.4357))
_ADAM_UPDATE_SIZE = 0.2  # Muon's updates are scaled to this RMS, so one --lr suits both


def mark_hidden_matrices(model: nn.Module, dictionary_size: int) -> None:
    """fairseq gives an optimizer bare parameters, without names or modules."""
    for module in model.modules():
        if isinstance(module, nn.Linear | nn.RNNBase | nn.RNNCellBase):
            for parameter in module.parameters(recurse=False):
                if (
                    parameter.ndim == 2
                    and len(parameter) != dictionary_size
                    and min(parameter.shape) > 1
                ):
                    setattr(parameter, _MARKER_ATTRIBUTE, True)


def orthogonalize_matrices(x: Tensor) -> Tensor:
    """Newton-Schulz iteration on [matrices, rows, columns], with no more rows than columns."""
    _, row_count, column_count = x.shape
    # For a wide matrix it is cheaper to multiply the square factors first, but less accurate.
    defers_product = x.dtype == torch.float32 and column_count >= 2 * row_count

    gram = x @ x.mT
    # The Gram matrix's norm is a tight bound on the largest squared singular value. It is taken
    # after a division by the trace, or the squares of tiny gradients would underflow.
    trace = gram.diagonal(dim1=1, dim2=2).sum(1).clamp_(min=1e-30)[:, None, None]
    norm = gram.div_(trace).norm(dim=(1, 2), keepdim=True).clamp_(min=row_count**-0.5)
    factor = _evaluate_polynomial(gram.div_(norm), *_QUINTICS[0])
    product = factor * (trace * norm).rsqrt_()
    product = product if defers_product else product @ x
    for coefficients in _QUINTICS[1:]:
        gram = factor @ gram @ factor if defers_product else product @ product.mT
        factor = _evaluate_polynomial(gram, *coefficients)
        product = factor @ product
    return product @ x if defers_product else product


def _evaluate_polynomial(gram: Tensor, a: float, b: float, c: float) -> Tensor:
    polynomial = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
    polynomial.diagonal(dim1=1, dim2=2).add_(a)
    return polynomial


class _MuonWithAdam(torch.optim.Optimizer):
    """Has one group of all parameters, since fairseq's --amp unscales and saves through it."""

    def __init__(self, params: Sequence[nn.Parameter], cfg: MuonConfig) -> None:
        super().__init__(params, {"lr": cfg.lr[0]})
        # Matrices of one shape are orthogonalized together, as one stack.
        stacks: dict[tuple[int, ...], list[Tensor]] = defaultdict(list)
        for parameter in params:
            if hasattr(parameter, _MARKER_ATTRIBUTE):
                stacks[tuple(sorted(parameter.shape))].append(parameter)
        if not stacks:
            raise UserError(
                "agg_muon needs --task agg_multitask, and --autocast in place of --fp16"
            )
        self._stacks = list(stacks.values())
        self._momenta = [stack[0].new_zeros(len(stack), *shape) for shape, stack in stacks.items()]
        self._adam = torch.optim.Adam(
            [parameter for parameter in params if not hasattr(parameter, _MARKER_ATTRIBUTE)],
            lr=cfg.lr[0],
            betas=ast.literal_eval(cfg.adam_betas),
            fused=True,
        )
        # torch's own Muon always takes bfloat16, which most CPUs emulate very slowly.
        self.iteration_dtype = torch.bfloat16 if params[0].is_cuda else params[0].dtype
        # Read once: a config lookup costs as much as a small tensor operation.
        self._settings = (cfg.muon_momentum, cfg.weight_decay)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        learning_rate = self._adam.param_groups[0]["lr"] = self.param_groups[0]["lr"]
        self._adam.step()
        beta, decay = self._settings
        for stack, momentum in zip(self._stacks, self._momenta, strict=True):
            gradients = torch.stack(
                [
                    _transpose_if_tall(torch.zeros_like(p) if p.grad is None else p.grad)
                    for p in stack
                ]
            )
            momentum.lerp_(gradients, 1 - beta)
            directions = gradients.lerp_(momentum, beta).to(self.iteration_dtype)
            updates = orthogonalize_matrices(directions).to(momentum.dtype)
            rate = learning_rate * _ADAM_UPDATE_SIZE * math.sqrt(momentum.shape[2])
            torch._foreach_mul_(stack, 1 - learning_rate * decay)
            torch._foreach_add_(list(map(_transpose_if_tall, stack)), updates.unbind(), alpha=-rate)

    def state_dict(self) -> dict[str, Any]:
        self._adam.param_groups[0]["lr"] = self.param_groups[0]["lr"]
        return {**self._adam.state_dict(), "momenta": self._momenta}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if "momenta" in state_dict:  # format 1 did not store them under --amp
            for momentum, saved in zip(self._momenta, state_dict["momenta"], strict=True):
                momentum.copy_(saved)
        self._adam.load_state_dict(state_dict)
        self.param_groups[0]["lr"] = self._adam.param_groups[0]["lr"]


@register_optimizer("agg_muon", dataclass=MuonConfig)
class Muon(FairseqOptimizer):
    # Under --amp, fairseq has already unscaled the gradients when it calls GradScaler.step. This
    # makes that method report an overflow in ``found_inf`` instead of unscaling them again.
    _step_supports_amp_scaling = True

    def __init__(self, cfg: MuonConfig, params: Sequence[nn.Parameter]) -> None:
        super().__init__(cfg)
        self._optimizer = _MuonWithAdam(list(params), cfg)
        # Normalizing and clipping multiply this, and the step applies it in one pass.
        self._gradient_factor: Tensor | float = 1.0

    def use_bfloat16(self) -> None:
        """Run the Newton-Schulz iteration in bfloat16. The state stays in float32."""
        self._optimizer.iteration_dtype = torch.bfloat16

    def multiply_grads(self, c: Tensor | float) -> None:
        self._gradient_factor = self._gradient_factor * c

    def clip_grad_norm(self, max_norm: float, aggregate_norm_fn: Any = None) -> Tensor:
        """fairseq's version makes a call for each parameter, and fails with --cpu beside a GPU."""
        norms = torch._foreach_norm(self._list_gradients(), dtype=torch.float32)
        norm = torch.stack(norms).norm() * self._gradient_factor
        norm = aggregate_norm_fn(norm) if aggregate_norm_fn else norm
        if max_norm > 0:
            self.multiply_grads((max_norm / (norm + 1e-6)).clamp_(max=1))
        return norm

    def step(self, closure: None = None, scale: float = 1.0, groups: None = None) -> None:
        factor, self._gradient_factor = self._gradient_factor / scale, 1.0
        if not getattr(self, "found_inf", False):
            torch._foreach_mul_(self._list_gradients(), factor)
            self._optimizer.step()

    def zero_grad(self) -> None:
        self._gradient_factor = 1.0
        for parameter in self.params:
            parameter.grad = None

    def _list_gradients(self) -> list[Tensor]:
        return [p.grad for p in self.params if p.grad is not None]


def _transpose_if_tall(matrix: Tensor) -> Tensor:
    return matrix.T if matrix.shape[0] > matrix.shape[1] else matrix
