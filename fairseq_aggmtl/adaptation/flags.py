"""The flags with which ``fairseq-train`` adapts a model."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from fairseq_aggmtl.adaptation.general_model import GeneralModel
from fairseq_aggmtl.adaptation.mix import DOMAIN_DEV, AdaptationMix, get_other_language
from fairseq_aggmtl.multitask.tasks import DirectedTask
from fairseq_aggmtl.multitask.user_tasks import collect_task_specs
from fairseq_aggmtl.storage.data import Corpus, DataDirectory
from fairseq_aggmtl.storage.training_config import format_flag, format_value

# The settings that keep the run's values. Fine-tuning itself takes the architecture from it.
_INHERITED = """
    criterion label_smoothing r_drop softmax_head sentence_avg full_vocabulary
    optimizer adam_betas adam_eps momentum muon_momentum weight_decay clip_norm batch_size
    attention_dropout activation_dropout max_source_positions max_target_positions
    no_task_tag no_language_tag no_text_processing transforms
""".split()
_LEARNING_RATE_FACTOR = 0.4
_MAX_TOKENS = 3000  # a small corpus needs the updates that smaller minibatches give
_MAX_AUXILIARY_RATIO = 0.03  # of each auxiliary task to the translation tasks; enough to keep it
_SAVE_COUNT = 4


def build_training_flags(model: GeneralModel, mix: AdaptationMix, data: DataDirectory) -> list[str]:
    """``data`` has every corpus of ``mix``."""
    settings = model.config.settings
    epoch_lines = mix.epoch_lines | {
        data.corpora[sample.name]: sample.epoch_lines for sample in mix.general_samples
    }
    example_counts = {
        task: sum(lines for corpus, lines in epoch_lines.items() if _trains_task(corpus, task))
        for task in model.task_set.tasks
        if task.spec.is_translation
    }
    language_counts: Counter[str] = Counter()
    for corpus, lines in epoch_lines.items():
        task_count = sum(_trains_task(corpus, task) for task in example_counts)
        language_counts[get_other_language(corpus)] += round(lines * task_count) or 1
    interval = -(-mix.epoch_count // _SAVE_COUNT)
    values: dict[str, Any] = {
        "finetune_from_model": model.checkpoint,
        **{name: settings.get(name) for name in _INHERITED},
        "lr": f"{settings['lr'][0] * _LEARNING_RATE_FACTOR:g}",
        "dropout": f"{model.final_dropout:g}",
        "max_tokens": settings["max_tokens"] and min(settings["max_tokens"], _MAX_TOKENS),
        "max_tokens_valid": settings["max_tokens_valid"],
        "directions": list(map(str, model.task_set.translation_directions)),
        "task_weights": _format_weights(_compute_task_weights(model, data, example_counts)),
        "language_shares": len(language_counts) > 1 and _format_weights(language_counts),
        "corpora": _format_weights(
            {corpus.name: lines / corpus.record.lines for corpus, lines in epoch_lines.items()}
        ),
        "synthetic": any(each.record.role == "synthetic" for each in epoch_lines) and "back",
        "default_style": mix.style,
        "lr_scheduler": "agg_linear",
        "max_epoch": mix.epoch_count,
        "valid_subset": DOMAIN_DEV,
        "skip_invalid_size_inputs_valid_test": True,
        "validate_interval": interval,
        "save_interval": interval,
        "no_epoch_checkpoints": True,
    }
    return [
        format_flag(name) + ("" if value is True else f"={format_value(value)}")
        for name, value in values.items()
        if value is not None and value is not False
    ]


def _trains_task(corpus: Corpus, task: DirectedTask) -> bool:
    is_usable_side = corpus.record.real_side in (None, task.target)
    return is_usable_side and set(task.direction) <= corpus.prefixes.keys()


def _compute_task_weights(
    model: GeneralModel, data: DataDirectory, example_counts: Mapping[DirectedTask, float]
) -> dict[str, float]:
    """An epoch is one pass of each translation task, even if only one has back-translations."""
    trained = model.metadata.record.tasks
    weights = dict.fromkeys((task.name for task in example_counts), 0.0)
    for task, count in example_counts.items():
        weights[task.name] += count / sum(example_counts.values())
    translation_weight = sum(trained[name] for name in weights)
    return weights | {
        name: min(weight / translation_weight, _MAX_AUXILIARY_RATIO)
        for name, weight in trained.items()
        if name in collect_task_specs(data) and name not in weights
    }


def _format_weights(weights: Mapping[str, float]) -> str:
    return ",".join(f"{name}={weight:.4g}" for name, weight in weights.items())
