"""Derives a run's tasks, corpora and tags from the task's flags."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

import numpy as np

from fairseq_aggmtl.batching.sampling import Pool
from fairseq_aggmtl.multitask.selection import TaskDataset, collect_digests, select_task_datasets
from fairseq_aggmtl.multitask.tags import TagScheme, assign_slots
from fairseq_aggmtl.multitask.tasks import (
    TRANSLATION_TASKS,
    DirectedTask,
    TaskSpec,
    compute_task_weights,
    list_directed_tasks,
    parse_named_values,
)
from fairseq_aggmtl.multitask.user_tasks import collect_task_specs
from fairseq_aggmtl.storage.data import Corpus, DataDirectory
from fairseq_aggmtl.storage.run import DirectedTaskRecord, RunRecord
from fairseq_aggmtl.tasks.config import MultitaskConfig
from fairseq_aggmtl.tokenization.placeholders import list_placeholder_ids
from fairseq_aggmtl.tokenization.tokenizer import Tokenizer
from fairseq_aggmtl.training.starting_point import StartingPoint
from fairseq_aggmtl.transforms.base import Transform
from fairseq_aggmtl.transforms.placeholders import InsertPlaceholders
from fairseq_aggmtl.transforms.registry import resolve_transforms
from fairseq_aggmtl.utils.errors import UserError


def plan_run(
    cfg: MultitaskConfig, data: DataDirectory, start: StartingPoint | None
) -> tuple[RunRecord, list[TaskDataset]]:
    weights = compute_task_weights(
        data.tokenizer.languages,
        directions=cfg.directions,
        aux_tasks=cfg.aux_tasks,
        aux_ratio=cfg.aux_ratio,
        explicit=cfg.task_weights,
        specs=collect_task_specs(data),
    )
    if start and start.resumes and not cfg.corpora:
        data = _exclude_new_corpora(data, start.metadata.record)
    datasets = select_task_datasets(
        data,
        weights,
        directions=cfg.directions,
        corpora=cfg.corpora,
        synthetic=cfg.synthetic,
        synthetic_ratio=cfg.synthetic_ratio,
        monolingual=cfg.monolingual,
    )
    for corpus in {dataset.corpus for dataset in datasets}:
        corpus.check_unchanged()
    tasks = list(dict.fromkeys(dataset.task for dataset in datasets))
    inherited_slots = start.metadata.record.tags["slots"] if start else {}
    record = RunRecord(
        dictionary=data.tokenizer.fingerprint,
        tasks={task.name: weights[task.name] for task in tasks},
        directed_tasks=[
            DirectedTaskRecord(t.name, t.source, t.target, t.spec.tag, t.spec.is_translation)
            for t in tasks
        ],
        tags=asdict(_build_tag_scheme(cfg, data.tokenizer.languages, datasets, inherited_slots)),
        corpora=collect_digests(datasets),
        longest_source=0,  # see measure_sources
        has_placeholders=any(
            isinstance(transform, InsertPlaceholders)
            for task in tasks
            if task.spec.is_translation
            for transform in list_transforms(cfg, data.tokenizer, task.spec)
        ),
    )
    return record, datasets


def list_transforms(cfg: MultitaskConfig, tokenizer: Tokenizer, task: TaskSpec) -> list[Transform]:
    """Placeholders come first, since they are put at whole words."""
    is_taught = task.is_translation and not cfg.no_text_processing
    defaults = [InsertPlaceholders()] if is_taught and list_placeholder_ids(tokenizer) else []
    return resolve_transforms([*defaults, *task.transforms], cfg.transforms)


def measure_sources(
    record: RunRecord,
    tagged_datasets: Sequence[tuple[TaskDataset, Sequence[int]]],
    pools: Sequence[Pool],
) -> RunRecord:
    """Sets ``longest_source`` from the examples in ``pools``, which omit overlong pairs."""
    lengths = []
    for (dataset, tags), pool in zip(tagged_datasets, pools, strict=True):
        source, target = (dataset.corpus.get_stream(name).sizes for name in dataset.task.direction)
        if pool.quota:
            lengths.append(source[np.maximum(source + len(tags), target) <= pool.lengths.max()])
    return replace(record, longest_source=max(int(each.max()) for each in lengths))


def _exclude_new_corpora(data: DataDirectory, record: RunRecord) -> DataDirectory:
    """A corpus that was added after a run started does not join it when it resumes."""
    known = record.corpora
    roles = {corpus.record.role for name, corpus in data.corpora.items() if name in known}
    corpora = {n: c for n, c in data.corpora.items() if n in known or c.record.role not in roles}
    return replace(data, corpora=corpora)


def _build_tag_scheme(
    cfg: MultitaskConfig,
    languages: Sequence[str],
    datasets: Sequence[TaskDataset],
    inherited_slots: Mapping[str, int],
) -> TagScheme:
    corpora = sorted(
        {dataset.corpus for dataset in datasets},
        key=lambda corpus: ("train" not in (corpus.name, corpus.record.split), corpus.name),
    )
    styles = dict.fromkeys(corpus.record.style for corpus in corpora if corpus.record.style)
    scheme = TagScheme(
        task=not cfg.no_task_tag,
        language=not cfg.no_language_tag,
        styles=[] if cfg.no_style_tag else list(styles),
        origin=not cfg.no_origin_tag and any(dataset.is_synthetic for dataset in datasets),
        split_origin=cfg.split_origin_tag,
    )
    tasks = list(dict.fromkeys(dataset.task for dataset in datasets))
    _check_tasks_distinguishable(scheme, tasks)
    names = (
        name
        for corpus in corpora
        for dataset in datasets
        if dataset.corpus is corpus
        for name in scheme.list_names(dataset.task, corpus.record.style, corpus.record.real_side)
    )
    return replace(
        scheme,
        slots=assign_slots(names, inherited_slots),
        default_styles=_resolve_default_styles(cfg, languages, scheme, tasks, corpora),
    )


def _check_tasks_distinguishable(scheme: TagScheme, tasks: Sequence[DirectedTask]) -> None:
    by_input: dict[tuple[str, ...], DirectedTask] = {}
    for task in tasks:
        other = by_input.setdefault((task.source, *scheme.list_names(task, None)), task)
        if other != task:
            raise UserError(
                f"with these tags two tasks look the same, {other.name} ({other.direction}) and "
                f"{task.name} ({task.direction}); keep the task and language tags, or leave one "
                "out with --aux-tasks or --directions"
            )


def _resolve_default_styles(
    cfg: MultitaskConfig,
    languages: Sequence[str],
    scheme: TagScheme,
    tasks: Sequence[DirectedTask],
    corpora: Sequence[Corpus],
) -> dict[str, str]:
    """Without ``--default-style``, a task has that of its first real corpus in ``corpora``."""

    def format_key(task: DirectedTask) -> str:
        return task.target if len(languages) == 1 else str(task.direction)

    real = [corpus.record for corpus in corpora if corpus.record.role == "train"]
    defaults = {}
    for task in tasks:
        main = next((each for each in real if set(task.direction) <= set(each.streams)), real[0])
        if main.style in scheme.styles:
            defaults[format_key(task)] = main.style
    if flag_value := cfg.default_style:
        known = {str(t.direction): t for t in list_directed_tasks(TRANSLATION_TASKS, languages)}
        given = (
            parse_named_values(flag_value, known, "--default-style")
            if "=" in flag_value
            else dict.fromkeys(known, flag_value)
        )
        for direction, style in given.items():
            scheme.resolve_style(known[direction], style)  # refuses an unknown one
            defaults[format_key(known[direction])] = style
    return {key: style for key, style in defaults.items() if style}
