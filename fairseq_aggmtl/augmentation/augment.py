"""Translating monolingual text into a synthetic corpus.

The text is split into fixed chunks, and each chunk is a step whose result depends on no other
chunk, so interruptions and shards do not change the corpus. The process that finds every chunk
finished builds the corpus from them.
"""

import functools
import hashlib
import json
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched, chain
from pathlib import Path
from typing import Any

from fairseq_aggmtl.augmentation.chunk import ChunkTranslator
from fairseq_aggmtl.inference.translator import Translator
from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE
from fairseq_aggmtl.languages.tokens import normalize_line
from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.preprocessing.add import add_synthetic_corpus, check_new_corpus
from fairseq_aggmtl.preprocessing.cleaning import (
    DUPLICATE,
    OVERLAP,
    find_duplicates,
    find_overlap,
    iterate_drop_reasons,
)
from fairseq_aggmtl.preprocessing.corpus_builder import Summary
from fairseq_aggmtl.preprocessing.keys import hash_text, load_held_out_keys
from fairseq_aggmtl.preprocessing.validation import validate_corpus
from fairseq_aggmtl.preprocessing.words import FilteredRow
from fairseq_aggmtl.readers.columns import Row
from fairseq_aggmtl.readers.corpus_reader import CorpusReader
from fairseq_aggmtl.search.settings import DecodingConfig
from fairseq_aggmtl.storage.data import (
    CORPORA,
    CorpusRecord,
    DataDirectory,
    check_name,
)
from fairseq_aggmtl.storage.fairseq_data import open_data_directory
from fairseq_aggmtl.utils.atomic import lock_path
from fairseq_aggmtl.utils.digests import compute_files_digest
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.progress import print_note, track_progress
from fairseq_aggmtl.utils.schema import Field, Schema
from fairseq_aggmtl.workflow.chunks import ChunkedJob
from fairseq_aggmtl.workflow.fingerprints import compute_fingerprint

CHUNK_LINES = 4000

# A job's fingerprint hashes these keys in this order. Omit a new key while it has its default
# value, or interrupted jobs will not resume.
SEARCH_SCHEMA = Schema(
    Field("beam", "beam", int),
    Field("nbest", "nbest", int),
    Field("length_penalty", "length_penalty", float),
    Field("max_len_a", "max_len_a", float),
    Field("max_len_b", "max_len_b", int),
    Field("min_len", "min_len", int),
    Field("unk_penalty", "unk_penalty", float),
    Field("temperature", "temperature", float),
    Field("fast", "fast", bool),
    Field("sampling", "sampling", bool),
    Field("top_k", "top_k", int | None),
    Field("top_p", "top_p", float | None),
    Field("seed", "seed", int),
)
_NEW_KEYS = ("text_processing", "stopping_rule", "approximate")  # earlier releases lack them


@dataclass(frozen=True, kw_only=True)
class AugmentJob:
    name: str
    mono: CorpusReader
    direction: Direction
    search: DecodingConfig
    style: str | None = None  # of the monolingual text, and so of the corpus
    output_style: str | None = None
    weight: float = 1.0


def add_augmented_corpus(
    translator: Translator,
    data: DataDirectory,
    job: AugmentJob,
    *,
    shard_id: int = 0,
    shard_count: int = 1,
) -> Summary | None:
    """Returns the corpus's summary, if this call is the one that completes it."""
    if not 0 <= shard_id < shard_count:
        raise UserError(f"--shard-id must be from 0 to {shard_count - 1}, not {shard_id}")
    check_name(job.name, "corpus")
    pre_tokenizer = data.tokenizer.pre_tokenizer
    is_normalized = pre_tokenizer.text_processing
    validation = validate_corpus([job.mono], pre_tokenizer.tokenized, text_processing=is_normalized)
    keys = validation.keys
    if job.direction.target in pre_tokenizer.tokenized:  # its output would lose the word spaces
        job = replace(job, search=replace(job.search, text_processing=False))
    made_by = _describe_job(translator.find_model_files(*job.direction), data, job)
    earlier_made_by = {key: made_by[key] for key in made_by if key not in _NEW_KEYS}
    # A job that began without the model's stored settings continues without them.
    has_begun = any(_has_begun(data, job, each) for each in (made_by, earlier_made_by))
    search = job.search.apply_stored_settings(None) if has_begun else job.search
    job = replace(job, search=translator.resolve_config(job.direction, search))
    made_by |= _describe_search(job.search)
    if _has_begun(data, job, earlier_made_by):
        print_note(f"an earlier release began {job.name}, so it has no text processing")
        made_by, rule = earlier_made_by, "lookahead" if job.search.fast else "fairseq"
        search = replace(job.search, text_processing=False, stopping_rule=rule, approximate=False)
        job = replace(job, search=search)
    chunks = ChunkedJob(
        data.path / CORPORA / job.name,
        _compute_job_fingerprint(made_by),
        chunk_count=-(-len(keys) // CHUNK_LINES),
    )
    if _is_complete(data, job, made_by):
        chunks.remove_chunks()  # left if the last process was killed just before it exited
        return None
    check_new_corpus(data, job.name, job.style)
    decoder = translator.get_decoder(*job.direction)
    decoder.search([], job.search, job.output_style)  # validates the style and the settings
    chunks.check_no_conflict()

    overlap = find_overlap(validation.fuzzy_keys, load_held_out_keys(data))
    drop_masks = {DUPLICATE: find_duplicates(keys), OVERLAP: overlap}
    drop_reasons = iterate_drop_reasons({**validation.drop_masks, **drop_masks}, len(keys))
    chunk_translator = ChunkTranslator(translator, job.direction, job.search, job.output_style)

    def write_chunk(index: int, rows: Sequence[FilteredRow], path: Path) -> None:
        results = chunk_translator.translate_rows(index, rows)
        path.write_bytes(json.dumps(results, ensure_ascii=False).encode())

    steps = chunks.list_remaining(shard_id, shard_count)
    line_count = min(len(steps) * CHUNK_LINES, len(keys))
    with track_progress(f"translating {job.name}", line_count) as advance:
        all_rows = zip(job.mono.read_rows(), drop_reasons, strict=True)
        for index, rows in enumerate(batched(all_rows, CHUNK_LINES)):
            if index in steps:
                steps[index].run(functools.partial(write_chunk, index, rows))
                advance(len(rows))

    with lock_path(data.path / "augment", wait=True):
        if _is_complete(open_data_directory(data.path), job, made_by):
            summary = None
        elif remaining_count := len(chunks.list_remaining()):
            print_note(
                f"shard {shard_id} is done; {job.name} waits for {remaining_count:,} chunks "
                "of other shards"
            )
            return None
        else:
            summary = _add_corpus(data, job, chunks, made_by)
        chunks.remove_chunks()
    return summary


def _describe_job(models: tuple[Path, ...], data: DataDirectory, job: AugmentJob) -> dict[str, Any]:
    def compute_model_digest(model: Path) -> str:
        return compute_files_digest(
            sorted(model.glob("*/model.bin")) if model.is_dir() else [model]
        )

    keys = array("Q", (hash_text(row.texts[0]) for row in job.mono.read_rows()))
    description = {
        "models": [str(model) for model in models],
        "model_digests": list(map(compute_model_digest, models)),
        "text": str(job.mono.path),
        "text_digest": hashlib.sha256(keys).hexdigest()[:16],
        **_describe_search(job.search),
        "style": job.style,
        "output_style": job.output_style,
        "weight": job.weight,
        "text_processing": job.search.text_processing,
        "stopping_rule": job.search.stopping_rule,
        "approximate": job.search.approximate,
    }
    if len(data.tokenizer.languages) > 1:  # otherwise the text determines it
        description["direction"] = str(job.direction)
    return description


def _describe_search(search: DecodingConfig) -> dict[str, Any]:
    weights = {"reverse_weight": search.reverse_weight, "length_reward": search.length_reward}
    return {"search": SEARCH_SCHEMA.encode_object(search) | (weights if search.reranks else {})}


def _compute_job_fingerprint(made_by: dict[str, Any]) -> str:
    """Paths are omitted, since they may differ between the machines of one job."""
    settings = {key: value for key, value in made_by.items() if key not in ("models", "text")}
    return compute_fingerprint(settings, sort_keys=False)


def _has_begun(data: DataDirectory, job: AugmentJob, made_by: dict[str, Any]) -> bool:
    fingerprint = _compute_job_fingerprint(made_by)
    if corpus := data.corpora.get(job.name):
        return _compute_job_fingerprint(corpus.record.made_by) == fingerprint
    return ChunkedJob(data.path / CORPORA / job.name, fingerprint, 0).directory.exists()


def _is_complete(data: DataDirectory, job: AugmentJob, made_by: dict[str, Any]) -> bool:
    if job.name not in data.corpora:
        return False
    stored = data.corpora[job.name].record.made_by
    if _compute_job_fingerprint(stored) != _compute_job_fingerprint(made_by):
        raise UserError(
            f"{data.path} already has another corpus named {job.name}; choose a new --name"
        )
    print_note(f"{job.name} is already complete")
    return True


def _add_corpus(
    data: DataDirectory, job: AugmentJob, chunks: ChunkedJob, made_by: dict[str, Any]
) -> Summary:
    source, target = job.direction
    is_reversed = source != STEMMED_LANGUAGE  # which is first in a stored corpus

    def read_rows() -> Iterator[Row]:
        contents = (json.loads(step.output.read_bytes()) for step in chunks.list_steps())
        results = chain.from_iterable(contents)
        for row, (output, drop_reason) in zip(job.mono.read_rows(), results, strict=True):
            texts = (normalize_line(row.texts[0]), output)
            yield Row(row.line, texts[::-1] if is_reversed else texts, drop_reason)

    record = CorpusRecord(
        "synthetic", weight=job.weight, style=job.style, real_side=source, made_by=made_by
    )
    langs = (target, source) if is_reversed else (source, target)
    return add_synthetic_corpus(data, job.name, langs, record, read_rows)
