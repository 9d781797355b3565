"""The stored plan of a work directory: its stages, and the monolingual text of each."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, islice
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np

from fairseq_aggmtl.augmentation.directions import list_directions
from fairseq_aggmtl.compat.quiet_import import import_fairseq
from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE
from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.planning.stages import Stage, Text, Workload, plan_stages, select_preset
from fairseq_aggmtl.readers.corpus_reader import CorpusReader
from fairseq_aggmtl.readers.language_detection import detect_text_language
from fairseq_aggmtl.storage.data import DataDirectory
from fairseq_aggmtl.storage.manifest import read_record, report_damage, write_record
from fairseq_aggmtl.utils.atomic import write_directory_atomically
from fairseq_aggmtl.utils.digests import compute_files_digest
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.progress import print_note
from fairseq_aggmtl.utils.schema import Field, Schema

DEFAULT_MINUTES, DEFAULT_MONOLINGUAL_MINUTES = 60, 120

_PLAN_FILE = "plan.json"
_MEASURING_SHARE, _MAX_MEASURING_SECONDS = 0.005, 15
_LENGTH_SAMPLE_SIZE = 500
_STAGE_SCHEMA = Schema(
    Field("command", "command", str),
    Field("name", "name", str),
    Field("flags", "flags", list[str]),
    Field("seconds", "seconds", float),
    Field("lines", "line_count", int),
)
_PLAN_SCHEMA = Schema(
    Field("time_limit_minutes", "minutes", float),
    Field("monolingual_digests", "digests", list[str]),
    Field("stages", "stages", list[dict[str, Any]]),
)


@dataclass(frozen=True, kw_only=True)
class PlanRequest:
    monolingual_files: Sequence[Path] = ()
    encodings: Sequence[str] = ()
    minutes: float | None = None
    elapsed_seconds: float = 0  # of the time limit, before planning
    training_flags: Sequence[str] = ()  # that the recipe adds to each stage


def load_or_create_plan(data: DataDirectory, request: PlanRequest, directory: Path) -> list[Stage]:
    """Speeds are measured once, so that a resumed job trains the same updates on any machine."""
    digests = sorted(compute_files_digest([path]) for path in request.monolingual_files)
    if not directory.exists():
        _create_plan(data, request, digests, directory)
    stored = read_record(directory / _PLAN_FILE, _PLAN_SCHEMA)
    if request.minutes not in (None, stored["minutes"]):
        raise UserError(
            f"{directory} was made for --time-limit-minutes {stored['minutes']:g}, not "
            f"{request.minutes:g}; give that limit to resume, or choose a new --work"
        )
    if digests != stored["digests"]:
        raise UserError(
            f"{directory} was made for other --mono text; give the same files to resume, or "
            "choose a new --work"
        )
    with report_damage(directory / _PLAN_FILE):
        return [Stage(**_STAGE_SCHEMA.decode_record(each)) for each in stored["stages"]]


def _create_plan(
    data: DataDirectory, request: PlanRequest, digests: list[str], directory: Path
) -> None:
    minutes = request.minutes or (DEFAULT_MONOLINGUAL_MINUTES if digests else DEFAULT_MINUTES)
    deadline = time.monotonic() + 60 * minutes - request.elapsed_seconds
    readers: dict[str, list[CorpusReader]] = defaultdict(list)
    for path in request.monolingual_files:
        languages = [STEMMED_LANGUAGE, *data.tokenizer.languages]
        lang = detect_text_language(path, languages, request.encodings)
        readers[lang].append(CorpusReader(path, (lang,), request.encodings))
        print_note(f"{path} is in {lang}")
    texts = [text for lang in readers for text in _describe_texts(data, lang, readers[lang])]
    pair_count = sum(corpus.record.lines for corpus in data.select_by_role("train"))
    workload = Workload(pair_count, list(_describe_dev_texts(data)), texts)

    import_fairseq()  # only now, so that a stored plan loads without torch
    from fairseq_aggmtl.planning.speed import measure_speed

    seconds = min(_MEASURING_SHARE * 60 * minutes, _MAX_MEASURING_SECONDS)
    preset, speed = select_preset(
        workload,
        deadline - time.monotonic(),
        lambda flags: measure_speed(data.path, [*flags, *request.training_flags], seconds),
    )
    stages = plan_stages(workload, max(deadline - time.monotonic(), 0), preset, speed)
    print_note(f"using the preset {preset}, at {1 / speed.update_seconds:.1f} updates a second")
    if texts and not any(stage.line_count for stage in stages):
        print_note(f"{minutes:g} min is too short to back-translate, so --mono is not used")
    if (needed := sum(stage.seconds for stage in stages)) > 60 * minutes:
        print_note(f"the shortest plan takes about {needed / 60:.0f} min, over the time limit")
    with write_directory_atomically(directory) as partial:
        for text in texts:
            suffix = f"-{text.direction}"
            own_stages = [stage for stage in stages if stage.name.endswith(suffix)]
            _write_samples(readers[text.direction.source], text.line_count, own_stages, partial)
        records = list(map(_STAGE_SCHEMA.encode_object, stages))
        write_record(
            partial / _PLAN_FILE,
            {"time_limit_minutes": minutes, "monolingual_digests": digests, "stages": records},
        )


def _read_sentences(readers: Sequence[CorpusReader]) -> Iterator[str]:
    rows = (row for reader in readers for row in reader.read_rows())
    return (row.texts[0] for row in rows if row.texts[0].strip() and not row.drop_reason)


def _describe_texts(data: DataDirectory, lang: str, readers: Sequence[CorpusReader]) -> list[Text]:
    line_count = sum(1 for _ in _read_sentences(readers))
    sample = islice(_read_sentences(readers), 0, None, line_count // _LENGTH_SAMPLE_SIZE + 1)
    line_tokens = mean(len(data.tokenizer.encode(line, lang)) + 1 for line in sample)
    return [Text(each, line_count, line_tokens) for each in list_directions(data, lang)]


def _describe_dev_texts(data: DataDirectory) -> Iterator[Text]:
    for corpus in data.select_corpora("dev"):
        for lang in set(data.tokenizer.languages) & corpus.prefixes.keys():
            for direction in (Direction(STEMMED_LANGUAGE, lang), Direction(lang, STEMMED_LANGUAGE)):
                sizes = corpus.get_stream(direction.source).sizes
                yield Text(direction, len(sizes), float(sizes.mean()))


def _write_samples(
    readers: Sequence[CorpusReader], line_count: int, stages: Sequence[Stage], directory: Path
) -> None:
    """Each stage gets random lines, and other ones than the stage before while any are left."""
    ranks = np.random.default_rng(0).permutation(line_count)
    for stage in stages:
        lines = compress(_read_sentences(readers), ranks < stage.line_count)
        with (directory / f"{stage.name}.txt").open("w", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in lines)
        ranks = (ranks - stage.line_count) % line_count
