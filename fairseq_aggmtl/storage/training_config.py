"""The configuration that defines a run: everything that determines its weights.

Every argument of ``fairseq-train`` belongs to it unless it is listed here, so a new flag is stored
and compared by default. Arguments are named as argparse names them: ``--aux-ratio`` is aux_ratio.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from fairseq_aggmtl.storage.manifest import report_damage
from fairseq_aggmtl.storage.run import STATE_KEY
from fairseq_aggmtl.utils.schema import Field, Schema

CONFIG_KEY = "training_config"  # in a checkpoint's task_state, and in run.json
WORLD_SIZE = "distributed_world_size"
UNKNOWN_DIGEST = "unknown"

_SCHEMA = Schema(
    Field("settings", "settings", dict[str, Any]),
    Field("corpus_weights", "corpus_weights", dict[str, float | None]),
    Field("initial_checkpoint", "initial_checkpoint", str | None),
    Field("schedule_updates", "schedule_updates", int | None),
    Field("schedule_epochs", "schedule_epochs", float | None, required=False),
    Field("lineage", "lineage", str),
)

# How a run was trained if it was started before these flags existed.
_IMPLIED_SETTINGS = {"no_text_processing": True}

# These apply to one command, and are neither stored nor compared.
_PER_COMMAND = frozenset(
    """
    _name task user_dir data save_dir ja_dict use_run_config no_seed_provided
    restore_file continue_once finetune_from_model optimizer_overrides
    reset_dataloader reset_lr_scheduler reset_meters reset_optimizer stop_time_hours

    no_progress_bar log_interval log_format log_file aim_repo aim_run_hash tensorboard_logdir
    wandb_project azureml_logging reset_logging profile suppress_crashes debug_param_names

    no_save no_last_checkpoints no_save_optimizer_state checkpoint_suffix
    load_checkpoint_on_all_dp_ranks maximize_best_checkpoint_metric

    cpu device_id empty_cache_freq on_cpu_convert_precision num_workers data_buffer_size
    required_batch_size_multiple dataset_impl plasma_path ignore_unused_valid_subsets
    distributed_num_procs distributed_rank distributed_backend distributed_init_method
    distributed_port distributed_no_spawn nprocs_per_node ddp_backend bucket_cap_mb
    all_gather_list_size fix_batches_to_gpus find_unused_parameters gradient_as_bucket_view
    fast_stat_sync heartbeat_timeout broadcast_buffers

    scoring gen_subset max_len_a max_len_b stopping_rule
    """.split()
)

# The next groups are stored, but a resuming command may change them unless the learning rate
# depends on them.
DEV_SCORING = frozenset(
    "valid_subset best_checkpoint_metric eval_beam max_valid_steps tokenizer bpe "
    "post_process bpe_separator moses_no_dash_splits moses_no_escape".split()
)
VALIDATION_TIMING = frozenset(
    "disable_validation validate_interval validate_interval_updates validate_after_updates "
    "save_interval_updates".split()
)
ADJUSTABLE = (
    DEV_SCORING
    | VALIDATION_TIMING
    | frozenset(
        """
        max_update max_epoch length_scale patience stop_min_lr
        save_interval no_epoch_checkpoints keep_interval_updates keep_interval_updates_pattern
        keep_last_epochs keep_best_checkpoints
        max_tokens_valid batch_size_valid fixed_validation_seed skip_invalid_size_inputs_valid_test
        bpe_codes sentencepiece_model autocast
        """.split()
    )
)


@dataclass(frozen=True)
class TrainingConfig:
    settings: dict[str, Any]  # by argument name
    corpus_weights: dict[str, float | None] = field(default_factory=dict)  # None in format 1
    initial_checkpoint: str | None = None  # the digest of the file that fine-tuning started from
    schedule_updates: int | None = None  # the length of our schedules, before any early decay
    schedule_epochs: float | None = None  # the same in epochs, where language shares follow it
    lineage: str = ""  # identifies the run that was trained from scratch; fine-tuning keeps it

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any], world_size: int) -> "TrainingConfig":
        """``world_size`` is the actual one, which a launcher can set without the flag."""
        settings = _select_stored({**arguments, WORLD_SIZE: world_size})
        return cls(json.loads(json.dumps(settings, sort_keys=True)))

    @classmethod
    def from_checkpoint(cls, state: Mapping[str, Any]) -> "TrainingConfig":
        config = cls._read_stored(state)
        return replace(config, settings=_IMPLIED_SETTINGS | config.settings)

    @classmethod
    def _read_stored(cls, state: Mapping[str, Any]) -> "TrainingConfig":
        if stored := state["task_state"].get(CONFIG_KEY):
            with report_damage(state["task_state"]["location"]):
                config = cls(**_SCHEMA.decode_record(stored))
            return replace(config, settings=_select_stored(config.settings))
        # Format 1. fairseq's model config is a copy of all the command's arguments.
        arguments = vars(state["cfg"].model)
        corpora = state["task_state"][STATE_KEY]["corpora"]
        return replace(
            cls.from_arguments(arguments, state["cfg"].distributed_training[WORLD_SIZE]),
            corpus_weights=dict.fromkeys(corpora),
            initial_checkpoint=UNKNOWN_DIGEST if arguments["finetune_from_model"] else None,
            schedule_updates=arguments.get("total_num_update") or arguments["max_update"],
        ).with_new_lineage(corpora)

    def as_state(self) -> dict[str, Any]:
        return {CONFIG_KEY: _SCHEMA.encode_object(self)}

    def with_new_lineage(self, corpus_digests: Mapping[str, str]) -> "TrainingConfig":
        fixed = {name: value for name, value in self.settings.items() if name not in ADJUSTABLE}
        identity = [fixed, self.corpus_weights, dict(corpus_digests)]
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode())
        return replace(self, lineage=digest.hexdigest()[:16])

    def list_differences(self, other: "TrainingConfig") -> list[str]:
        """Each setting that differs and is not adjustable, with this value and then the other."""
        return [
            f"{format_flag(name)} {format_value(value)} and {format_value(other.settings[name])}"
            for name, value in self.settings.items()
            if name not in ADJUSTABLE and other.settings.get(name, value) != value
        ]

    def format_corpora(self) -> str:
        """The value of ``--corpora`` that selects exactly this run's corpora and weights."""
        return ",".join(
            name if weight is None else f"{name}={weight}"
            for name, weight in sorted(self.corpus_weights.items())
        )


def is_stored(name: str) -> bool:
    return name not in _PER_COMMAND


def _select_stored(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if is_stored(name)}


def format_flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def format_value(value: Any) -> str:
    if value is None:
        return "unset"
    if isinstance(value, bool):
        return "on" if value else "off"
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)
