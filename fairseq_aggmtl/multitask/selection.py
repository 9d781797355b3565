"""Selects the corpora of each task, and their weights."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from fairseq_aggmtl.languages.tokens import STEM
from fairseq_aggmtl.multitask.tasks import (
    DirectedTask,
    list_directed_tasks,
    parse_directions,
    parse_named_weights,
)
from fairseq_aggmtl.multitask.user_tasks import collect_task_specs
from fairseq_aggmtl.storage.data import Corpus, DataDirectory
from fairseq_aggmtl.utils.errors import UserError

SYNTHETIC_CHOICES = ("none", "back", "forward", "both")


@dataclass(frozen=True)
class TaskDataset:
    """The examples that one corpus gives one task, in one direction."""

    task: DirectedTask
    corpus: Corpus
    weight: float = 1.0
    language: str | None = None  # whose share it counts towards, if the run has several

    @property
    def mix_key(self) -> str:
        """The key of its weight in the mix. Datasets with one key share a stream of examples."""
        return f"{self.task.name}/{self.language}" if self.language else self.task.name

    @property
    def example_count(self) -> float:
        return self.weight * self.corpus.record.lines

    @property
    def is_synthetic(self) -> bool:
        return self.corpus.record.role == "synthetic"


def split_mix_key(mix_key: str) -> tuple[str, str]:
    """The task's name, and the language or an empty string."""
    name, _, language = mix_key.partition("/")
    return name, language


def select_task_datasets(
    data: DataDirectory,
    task_names: Collection[str],
    *,
    directions: str,
    corpora: str | None,
    synthetic: str,
    synthetic_ratio: float | None,
    monolingual: bool,
) -> list[TaskDataset]:
    """The keyword parameters are the values of the flags of the same names."""
    if synthetic not in SYNTHETIC_CHOICES:
        raise UserError(f"--synthetic takes {', '.join(SYNTHETIC_CHOICES)}, not {synthetic!r}")
    if synthetic_ratio is not None and (synthetic == "none" or not 0 < synthetic_ratio < math.inf):
        raise UserError(
            "--synthetic-ratio must be above 0, and needs --synthetic back, forward or both"
        )
    weights = resolve_corpus_weights(data, corpora, monolingual)
    tasks, languages = _select_tasks(data, task_names, directions, weights)
    other_languages = set(data.tokenizer.languages) - set(languages)
    datasets = [
        TaskDataset(task, corpus, weight, language)
        for task in tasks
        for corpus, weight in weights.items()
        if _is_eligible(corpus, task, synthetic)
        and other_languages.isdisjoint(corpus.record.streams)
        for language in _list_share_languages(corpus, task, languages)
    ]
    translated = {dataset.corpus for dataset in datasets if dataset.task.spec.is_translation}
    datasets = [each for each in datasets if each.corpus in translated or not each.is_synthetic]

    for task in tasks:
        if not any(dataset.task == task and not dataset.is_synthetic for dataset in datasets):
            raise _make_missing_corpus_error(data, task)
    used = {dataset.corpus for dataset in datasets}
    if synthetic != "none" and not any(dataset.is_synthetic for dataset in datasets):
        raise UserError(
            f"{data.path} has no corpus for --synthetic {synthetic}; run `aggmtl augment`, "
            "or add one with `aggmtl prepare --add NAME --synthetic-lang LANG`"
        )
    if monolingual and not any(corpus.record.role == "mono" for corpus in used):
        raise UserError(
            "--monolingual needs st-jj, and Japanese from `aggmtl prepare --add NAME --mono`"
        )
    if corpora:
        used_names = {name for corpus in used for name in (corpus.name, corpus.record.split)}
        for name, weight in _parse_corpus_weights(data, corpora).items():
            if weight != 0 and name not in used_names:
                raise UserError(
                    f"no task uses {name}; see --synthetic, --directions and --aux-tasks, "
                    "or leave it out"
                )
    return datasets if synthetic_ratio is None else _scale_synthetic(datasets, synthetic_ratio)


def resolve_corpus_weights(
    data: DataDirectory, flag_value: str | None, monolingual: bool
) -> dict[Corpus, float]:
    """``flag_value`` is that of ``--corpora``, where a corpus's entry overrides its split's."""
    usable = [corpus for corpus in data.corpora.values() if corpus.record.role != "test"]
    if flag_value is None:
        return {c: c.record.weight for c in usable if monolingual or c.record.role != "mono"}
    given = _parse_corpus_weights(data, flag_value)
    weights = {c: given.get(c.name, given.get(c.record.split or c.name, 0)) for c in usable}
    return {c: weight or c.record.weight for c, weight in weights.items() if weight != 0}


def compute_mix_weights(
    task_weights: Mapping[str, float], datasets: Sequence[TaskDataset]
) -> dict[str, float]:
    """The weight of each mix key, before it is multiplied by its language's share."""
    by_key = {dataset.mix_key: dataset for dataset in datasets}
    translation = [dataset for dataset in by_key.values() if dataset.task.spec.is_translation]
    total = sum(task_weights[name] for name in dict.fromkeys(d.task.name for d in translation))
    weights = {key: task_weights[dataset.task.name] for key, dataset in by_key.items()}
    for dataset in translation:  # a language keeps its share if it lacks a direction
        peers = (each for each in translation if each.language == dataset.language)
        weights[dataset.mix_key] *= total / sum(task_weights[each.task.name] for each in peers)
    return weights


def collect_digests(datasets: Sequence[TaskDataset]) -> dict[str, str]:
    """That of each corpus, and as ``CORPUS/NAME`` that of each stream of a user's task in use."""
    digests = {dataset.corpus.name: dataset.corpus.record.digest for dataset in datasets}
    return digests | {
        f"{dataset.corpus.name}/{stream}": digest
        for dataset in datasets
        for stream, digest in dataset.corpus.task_digests.items()
        if stream in dataset.task.direction
    }


def _parse_corpus_weights(data: DataDirectory, flag_value: str) -> dict[str, float | None]:
    usable = (corpus for corpus in data.corpora.values() if corpus.record.role != "test")
    names = (name for corpus in usable for name in (corpus.record.split, corpus.name) if name)
    return parse_named_weights(flag_value, dict.fromkeys(names), "--corpora")


def _select_tasks(
    data: DataDirectory, task_names: Collection[str], directions: str, corpora: Collection[Corpus]
) -> tuple[list[DirectedTask], list[str]]:
    """The run's directed tasks, and its languages beside the stemmed one."""
    languages = list(data.tokenizer.languages)
    if directions == "both":
        streams = {s for c in corpora if c.record.role == "train" for s in c.record.streams}
        languages = [lang for lang in languages if lang in streams] or languages
    selected = parse_directions(directions, languages)
    specs = collect_task_specs(data)
    translation = [
        task
        for task in list_directed_tasks(task_names, languages, specs)
        if task.spec.is_translation and task.direction in selected
    ]
    for direction, count in Counter(task.direction for task in translation).items():
        if count > 1:
            raise UserError(f"--task-weights has {count} translation tasks for {direction}")
    languages = [lang for lang in languages if any(lang in t.direction for t in translation)]
    tasks = list_directed_tasks(task_names, languages, specs)
    return [t for t in tasks if t in translation or not t.spec.is_translation], languages


def _is_eligible(corpus: Corpus, task: DirectedTask, synthetic: str) -> bool:
    record = corpus.record
    if record.role not in task.spec.corpus_roles or not set(task.direction) <= set(record.streams):
        return False
    if record.role == "synthetic" and task.spec.is_translation:
        return synthetic in ("both", "back" if record.real_side == task.target else "forward")
    return True


def _list_share_languages(
    corpus: Corpus, task: DirectedTask, languages: Sequence[str]
) -> Iterator[str | None]:
    if len(languages) == 1 or not task.spec.is_per_language:
        yield None
    else:  # a corpus in the stemmed language alone serves every language
        yield from [lang for lang in languages if lang in corpus.record.streams] or languages


def _make_missing_corpus_error(data: DataDirectory, task: DirectedTask) -> UserError:
    if task.target == STEM and not any(
        STEM in c.record.streams for c in data.select_by_role("train")
    ):
        return UserError(
            f"{data.path} has no stem stream, which {task.name} needs; add it with "
            f"`aggmtl add-stems {data.path}`, or pass --aux-tasks none"
        )
    role = "real parallel" if "train" in task.spec.corpus_roles else task.spec.corpus_roles[0]
    return UserError(
        f"no {role} corpus of {data.path} is selected for {task.name} ({task.direction}); "
        "check --corpora"
    )


def _scale_synthetic(datasets: Sequence[TaskDataset], ratio: float) -> list[TaskDataset]:
    """Gives each mix key ``ratio`` synthetic examples for each real one."""

    def count_examples(mix_key: str, is_synthetic: bool) -> float:
        group = (d for d in datasets if (d.mix_key, d.is_synthetic) == (mix_key, is_synthetic))
        return sum(dataset.example_count for dataset in group)

    def compute_scale(mix_key: str) -> float:
        return ratio * count_examples(mix_key, False) / count_examples(mix_key, True)

    return [
        replace(each, weight=each.weight * compute_scale(each.mix_key))
        if each.is_synthetic
        else each
        for each in datasets
    ]
