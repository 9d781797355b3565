"""The values of ``fairseq-train``'s flags that this task refuses, as one table."""

import ast
import importlib.util
import math
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
from fairseq.criterions import CRITERION_REGISTRY

from fairseq_aggmtl.compat.config_validation import is_translation_architecture
from fairseq_aggmtl.storage.run import LAST
from fairseq_aggmtl.storage.training_config import format_flag, format_value
from fairseq_aggmtl.training.schedule import LINEAR, PLATEAU
from fairseq_aggmtl.training.starting_point import has_reset_flags
from fairseq_aggmtl.utils.errors import UserError

MAX_FITTED_EPOCHS = 1000  # fitting a schedule to --max-epoch plans each epoch in advance

DECODING_ARGUMENTS = ("source_lang", "target_lang", "style", "stopping_rule")

_STOCK_CRITERIA = (
    "cross_entropy",
    "label_smoothed_cross_entropy",
    "label_smoothed_cross_entropy_with_alignment",
    "label_smoothed_cross_entropy_with_rdrop",
)
_LOGGING_PACKAGES = {
    "tensorboard_logdir": ("tensorboard", "tensorboardX"),
    "wandb_project": ("wandb",),
    "aim_repo": ("aim",),
    "azureml_logging": ("azureml",),
}

Predicate = Callable[[Any, Namespace], object]


class Rule(NamedTuple):
    names: str  # of arguments, separated by spaces
    is_refused: Predicate  # given a value that is not None, or one element of a list
    reason: str


def _is_set(value: Any, _: Namespace) -> bool:
    return bool(value)


def _is_not(*accepted: Any) -> Predicate:
    return lambda value, _: value not in accepted


def _is_outside(low: float, high: float = math.inf) -> Predicate:
    """Of the half-open range from ``low`` to ``high``."""

    def is_outside(value: Any, _: Namespace) -> bool:
        try:
            return not low <= float(value) < high  # fairseq parses some numbers as strings
        except ValueError:
            return True

    return is_outside


def _lacks_packages(*packages: str) -> Predicate:
    return lambda value, _: value and not any(map(importlib.util.find_spec, packages))


def _is_not_dictionary(value: str, _: Namespace) -> bool:
    try:
        return not isinstance(ast.literal_eval(value), dict)
    except (SyntaxError, ValueError):
        return True


_RULES = (
    # Components
    Rule(
        "arch",
        lambda value, _: not is_translation_architecture(value),
        "is not a text-to-text model; choose an agg, transformer, lstm, fconv or lightconv one",
    ),
    Rule(
        "criterion",
        lambda value, _: (
            CRITERION_REGISTRY[value].__module__.startswith("fairseq.")
            and value not in _STOCK_CRITERIA
        ),
        "is not supported; choose agg_cross_entropy",
    ),
    Rule(
        "optimizer lr_scheduler",
        lambda value, _: value in ("composite", "pass_through"),
        "needs parameter groups, which these models do not have; choose another",
    ),
    Rule(
        "lr_scheduler",
        lambda value, args: value == "polynomial_decay" and args.total_num_update is None,
        "needs --total-num-update",
    ),
    Rule(
        "lr",
        lambda _, args: len(args.lr) > 1 and args.lr_scheduler in (LINEAR, PLATEAU),
        "lists a rate for each epoch, which needs --lr-scheduler fixed",
    ),
    Rule(
        "adaptive_softmax_cutoff",
        lambda value, args: value and not args.arch.startswith("lstm"),  # an unused default there
        "is not supported; use --softmax-head with an agg architecture",
    ),
    Rule(
        "r_drop",
        lambda value, args: value and not args.arch.startswith("agg_"),
        "needs one of the agg architectures",
    ),
    Rule(
        "quant_noise_scalar",
        lambda value, args: value and args.optimizer == "agg_muon",
        "does not work with agg_muon; add --optimizer adam",
    ),
    Rule(
        "decoder_output_dim",
        lambda value, args: args.share_all_embeddings and value != args.encoder_embed_dim,
        "must equal --encoder-embed-dim when the embeddings are shared",
    ),
    Rule(
        "encoder_layers_to_keep decoder_layers_to_keep "
        "base_layers encoder_xformers_att_config decoder_xformers_att_config "
        "quantization_config_path use_plasma_view write_checkpoints_asynchronously",
        _is_set,
        "is not supported; leave it out",
    ),
    Rule(
        "store_ema ema_seed_model",
        _is_set,
        "keeps weights that no command translates with; use `aggmtl average` after training",
    ),
    # Data
    Rule("source_lang target_lang", _is_set, "is for decoding; use --directions, such as ja-en"),
    Rule("style", _is_set, "is for decoding; use --default-style"),
    Rule("stopping_rule", _is_set, "is for decoding; leave it out"),
    Rule("train_subset", _is_not("train"), "is not supported; choose corpora with --corpora"),
    Rule("combine_valid_subsets", _is_set, "is not supported; list them in --valid-subset"),
    Rule("dataset_impl", _is_not("mmap"), "is not supported; binarize the data as mmap"),
    Rule(
        "curriculum grouped_shuffling update_epoch_batch_itr update_ordered_indices_seed "
        "skip_remainder_batch shard_id",
        _is_set,
        "does not apply, because the task plans its own minibatches; leave it out",
    ),
    Rule(
        "required_seq_len_multiple num_shards",
        _is_not(1),
        "does not apply, because the task plans its own minibatches; leave it out",
    ),
    # Devices and processes
    Rule("bf16 tpu", _is_set, "selects fairseq's TPU mode; use --autocast on for bfloat16"),
    Rule(
        "fp16 profile",
        lambda value, args: value and (args.cpu or not torch.cuda.is_available()),
        "needs a GPU; leave it out",
    ),
    Rule("amp", lambda value, args: value and args.fp16, "conflicts with --fp16; choose one"),
    Rule(
        "use_bmuf pipeline_model_parallel cpu_offload use_sharded_state",
        _is_set,
        "is not supported: only plain data parallelism is; leave it out",
    ),
    Rule(
        "model_parallel_size checkpoint_shard_count zero_sharding",
        _is_not(1, "none"),
        "is not supported: only plain data parallelism is; leave it out",
    ),
    Rule(
        "ddp_backend",
        lambda value, _: value in ("fully_sharded", "slowmo"),
        "is not supported; choose pytorch_ddp or legacy_ddp",
    ),
    # Starting and stopping
    Rule(
        "finetune_from_model",
        lambda _, args: args.restore_file != LAST or args.continue_once or has_reset_flags(args),
        "conflicts with --restore-file, --continue-once and the --reset flags; leave those out",
    ),
    Rule("optimizer_overrides", _is_not_dictionary, "must be a Python dictionary literal"),
    Rule(
        "patience",
        lambda value, args: value > 0 and args.disable_validation,
        "needs validation; leave out --disable-validation",
    ),
    Rule(
        "max_epoch",
        lambda value, args: (
            value > MAX_FITTED_EPOCHS
            and args.lr_scheduler in (LINEAR, PLATEAU)
            and not (args.max_update or getattr(args, "total_num_update", None))
        ),
        f"is over the limit of {MAX_FITTED_EPOCHS:,} for fitting a schedule; add --max-update",
    ),
    # Files and logging
    Rule(
        "encoder_embed_path decoder_embed_path",
        lambda value, _: not Path(value).is_file(),
        "is not a file",
    ),
    Rule(
        "log_file",
        lambda value, _: Path(value).is_dir() or not Path(value).parent.is_dir(),
        "must be a file in an existing directory",
    ),
    *(
        Rule(name, _lacks_packages(*packages), f"needs `pip install {packages[0]}`")
        for name, packages in _LOGGING_PACKAGES.items()
    ),
    # Ranges
    Rule("autocast", _is_not("auto", "on", "off"), "must be auto, on or off"),
    Rule("seed fixed_validation_seed", _is_outside(0, 2**32), "must be from 0 to 2**32 - 1"),
    Rule(
        "max_tokens batch_size max_tokens_valid batch_size_valid update_freq eval_beam "
        "log_interval save_interval validate_interval distributed_world_size "
        "max_source_positions max_target_positions encoder_embed_dim decoder_embed_dim "
        "encoder_attention_heads decoder_attention_heads",
        _is_outside(1),
        "must be 1 or more",
    ),
    Rule(
        "lr max_update max_epoch total_num_update warmup_updates max_valid_steps aux_fade_epochs "
        "clip_norm stop_time_hours weight_decay r_drop softmax_head ignore_prefix_size",
        _is_outside(0),
        "must be finite, and 0 or more",
    ),
    Rule(
        "dropout attention_dropout activation_dropout relu_dropout encoder_layerdrop "
        "decoder_layerdrop label_smoothing muon_momentum",
        _is_outside(0, 1),
        "must be 0 or more, and below 1",
    ),
    Rule(
        "encoder_layers decoder_layers keep_interval_updates_pattern",
        lambda value, _: value == 0,
        "must be 1 or more",
    ),
    Rule("length_scale", lambda value, _: not 0 < value < math.inf, "must be finite and above 0"),
    Rule("decay_share", lambda value, _: not 0 <= value <= 1, "must be from 0 to 1"),
)


@contextmanager
def report_invalid_flags(component: str) -> Iterator[None]:
    """fairseq checks most flags of a component in its constructor, often with ``assert``."""
    try:
        yield
    except (
        ArithmeticError,
        AssertionError,
        ImportError,
        NotImplementedError,
        SyntaxError,
        ValueError,
    ) as error:
        reason = " ".join(str(error).split()) or type(error).__name__
        raise UserError(f"cannot build the {component} from these flags: {reason}") from error


def check_required_flags(args: Namespace, *alternatives: str) -> None:
    if all(getattr(args, name) is None for name in alternatives):
        flags = " or ".join(map(format_flag, alternatives))
        raise UserError(f"{flags} is required; give it, or start from `$(aggmtl preset tiny)`")


def check_flags(args: Namespace, run_settings: Mapping[str, Any]) -> None:
    """A value among ``run_settings`` passes, so that a run of an earlier release resumes."""
    check_required_flags(args, "optimizer")
    check_required_flags(args, "max_tokens", "batch_size")
    not_a_number = Rule(" ".join(vars(args)), lambda value, _: value != value, "is not a number")
    for rule in (not_a_number, *_RULES):
        for name in rule.names.split():
            value = getattr(args, name, None)
            if value is None or value == run_settings.get(name):
                continue
            elements = value if isinstance(value, list) else [value]
            if any(rule.is_refused(element, args) for element in elements):
                value_text = "" if value is True else f" {format_value(value)}"
                raise UserError(f"{format_flag(name)}{value_text} {rule.reason}")
