"""Flags for ``fairseq-train``. Any of them can be given again after the preset, and then wins."""

from dataclasses import dataclass

NO_TEXT_PROCESSING = "--no-text-processing"  # of fairseq-train, augment and translate alike


@dataclass(frozen=True)
class Preset:
    flags: str
    until_flat_flags: str  # added to train until dev BLEU stops rising

    def get_flag_value(self, flag: str) -> str:
        arguments = self.flags.split()
        return arguments[arguments.index(flag) + 1]

    def add_flags(self, flags: str) -> "Preset":
        return Preset(f"{self.flags} {flags}", self.until_flat_flags)

    def format_flags(self, *, until_flat: bool = False) -> str:
        return f"{self.flags} {self.until_flat_flags}" if until_flat else self.flags


def _build_preset(
    arch: str, *, lr: float, max_tokens: int, save_interval: int, plateau_interval: int
) -> Preset:
    """Each save validates. ``plateau_interval`` replaces ``save_interval`` with --until-flat."""
    return Preset(
        f"--arch {arch} --criterion agg_cross_entropy --optimizer agg_muon "
        f"--lr-scheduler agg_linear --lr {lr} --clip-norm 1 "
        f"--max-tokens {max_tokens} --max-tokens-valid {6 * max_tokens} "
        f"--save-interval-updates {save_interval} --keep-interval-updates 5 "
        "--no-epoch-checkpoints",
        f"--lr-scheduler agg_plateau {_format_validation_flags(plateau_interval)}",
    )


def _format_validation_flags(updates: int) -> str:
    # Epochs differ between systems, so their ends trigger no validation.
    return (
        f"--save-interval-updates {updates} --validate-interval-updates {updates} "
        "--save-interval 1000000 --validate-interval 1000000"
    )


_BLEU_METRIC_FLAGS = "--best-checkpoint-metric bleu --maximize-best-checkpoint-metric"
_PAPER_FLAGS = f"--no-language-tag --no-epoch-checkpoints {NO_TEXT_PROCESSING}"

PRESETS = {
    "tiny": _build_preset(
        "agg_tiny", lr=0.008, max_tokens=3500, save_interval=750, plateau_interval=200
    ).add_flags("--aux-ratio 0.1"),  # in so short a run, more costs BLEU: see docs/results.md
    "small": _build_preset(
        "agg_small", lr=0.004, max_tokens=4000, save_interval=1000, plateau_interval=500
    ).add_flags("--length-scale 8"),
    "base": _build_preset(
        "agg_base", lr=0.002, max_tokens=16_000, save_interval=1000, plateau_interval=500
    ).add_flags("--length-scale 12"),
    # The first paper names only OpenNMT-py, so these are that toolkit's defaults at the time.
    "paper-lstm": Preset(
        "--arch lstm --encoder-layers 2 --decoder-layers 2 --encoder-embed-dim 500 "
        "--encoder-hidden-size 500 --decoder-embed-dim 500 --decoder-hidden-size 500 "
        "--decoder-out-embed-dim 500 --dropout 0.3 --criterion cross_entropy --sentence-avg "
        "--optimizer sgd --lr 1 --clip-norm 5 --lr-scheduler reduce_lr_on_plateau --lr-shrink 0.5 "
        f"--batch-size 64 --max-update 100000 {_BLEU_METRIC_FLAGS} {_PAPER_FLAGS}",
        "--max-update 1000000 --patience 5",
    ),
    # The second paper's Sockeye 2 settings.
    "paper-transformer": Preset(
        "--arch transformer --encoder-normalize-before --decoder-normalize-before "
        "--share-all-embeddings --dropout 0.1 --attention-dropout 0.1 --activation-dropout 0.1 "
        "--criterion label_smoothed_cross_entropy --label-smoothing 0.1 --optimizer adam "
        "--lr 0.0002 --lr-scheduler fixed --max-tokens 4096 --max-epoch 30 "
        f"{_format_validation_flags(5000)} --keep-interval-updates 5 "
        f"--best-checkpoint-metric ppl --patience 15 {_PAPER_FLAGS}",
        f"--max-epoch 0 {_BLEU_METRIC_FLAGS}",
    ),
}
