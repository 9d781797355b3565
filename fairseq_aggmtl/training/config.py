"""The flags of our criterion, optimizer and schedule."""

from dataclasses import dataclass, field
from typing import Any, List, Optional

from fairseq.criterions.label_smoothed_cross_entropy import (
    LabelSmoothedCrossEntropyCriterionConfig,
)
from fairseq.dataclass import FairseqDataclass
from omegaconf import II

from fairseq_aggmtl.evaluation.convergence import DEFAULT_MIN_GAIN


def flag(default: Any, text: str, **metadata: str) -> Any:
    return field(default=default, metadata={"help": text, **metadata})


@dataclass
class CriterionConfig(LabelSmoothedCrossEntropyCriterionConfig):
    label_smoothing: float = flag(0.1, "label smoothing, over the target vocabulary")
    r_drop: float = flag(0.0, "the weight of R-Drop's consistency loss; it doubles a step's time")
    softmax_head: Optional[int] = flag(
        None,
        "train on a sampled softmax that always has this many frequent types; 0 for the whole "
        "vocabulary (default: 500 on a CPU, 0 on a GPU)",
    )


@dataclass
class MuonConfig(FairseqDataclass):
    muon_momentum: float = flag(0.9, "Nesterov momentum for the hidden matrices")
    adam_betas: str = flag("(0.9, 0.98)", "Adam's betas, for embeddings, norms and biases")
    weight_decay: float = flag(0.05, "decoupled weight decay of the hidden matrices")
    lr: List[float] = II("optimization.lr")


@dataclass
class PlateauConfig(FairseqDataclass):
    warmup_updates: int = flag(100, "updates of linear warm-up")
    min_gain: float = flag(
        DEFAULT_MIN_GAIN,
        "hold the rate until the last third of the run has added less dev BLEU than this",
    )
    decay_share: float = flag(0.25, "the last part of the run, in which the rate falls to 0")
    max_update: int = II("optimization.max_update")
    max_epoch: int = II("optimization.max_epoch")
    lr: List[float] = II("optimization.lr")


@dataclass
class ScheduleConfig(FairseqDataclass):
    warmup_updates: Optional[int] = flag(None, "updates of linear warm-up (default: 5%% of all)")
    total_num_update: Optional[int] = flag(
        None, "the schedule's length (default: --max-update, --max-epoch, or derived from the data)"
    )
    decay_share: float = flag(0.8, "the last part of the schedule, in which the rate falls to 0")
    max_update: int = II("optimization.max_update")
    max_epoch: int = II("optimization.max_epoch")
    lr: List[float] = II("optimization.lr")
