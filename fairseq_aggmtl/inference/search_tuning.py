"""Chooses a model's search settings on a dev set, and stores them with the model."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fairseq_aggmtl.compat.quiet_import import import_fairseq
from fairseq_aggmtl.evaluation.scores import compute_bleu_counts, compute_bleu_from_counts
from fairseq_aggmtl.inference.decoder import Decoder
from fairseq_aggmtl.inference.segments import MAX_SEGMENT_TOKENS
from fairseq_aggmtl.inference.stored_settings import (
    SettingsEntry,
    compute_fingerprints,
    read_entries,
    store_entries,
)
from fairseq_aggmtl.inference.translator import Translator
from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.multitask.task_set import TaskSet
from fairseq_aggmtl.search.settings import RANGES, DecodingConfig, Range, StoredSettings
from fairseq_aggmtl.search.weight_selection import Candidate, select_weights
from fairseq_aggmtl.storage.data import DataDirectory
from fairseq_aggmtl.storage.fairseq_data import open_data_directory
from fairseq_aggmtl.storage.manifest import EXPORT_MANIFEST
from fairseq_aggmtl.storage.run import find_checkpoint
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.progress import track_progress

DEFAULT_BEAM, DEFAULT_MAX_LINES = 10, 2000
_PLAIN_SETTINGS = StoredSettings(
    *(getattr(DecodingConfig, name) for name in StoredSettings._fields)
)


type _PathName = str | os.PathLike[str]


class TuningResult(NamedTuple):
    bleu_before: float  # of the default search
    bleu_after: float
    settings: StoredSettings


class _DevText(NamedTuple):
    sources: list[str]
    references: list[str]


def tune_search(
    models: _PathName | Sequence[_PathName],
    *,
    data: _PathName | None = None,
    split: str = "dev",
    max_lines: int = DEFAULT_MAX_LINES,
    beam: int = DEFAULT_BEAM,
    style: str | None = None,
    ja_dict: str | None = None,
    device: str | None = None,
) -> dict[Direction, TuningResult]:
    """Tunes each direction that ``split`` has, and stores the settings in the first of ``models``.

    ``data`` defaults to the directory that the first run was trained on.
    """
    RANGES["beam"]._replace(minimum=2).check_value(beam, "--beam")
    Range(1, sys.maxsize, is_integer=True).check_value(max_lines, "--max-lines")
    translator = Translator.load(models, ja_dict=ja_dict, device=device)
    model = Path(models if isinstance(models, str | os.PathLike) else models[0])
    if not model.is_dir():
        raise UserError(f"{model} is a checkpoint, which cannot store settings; give its run")
    if not os.access(model, os.W_OK):
        raise UserError(f"cannot write to {model}; tune a copy that you can write to")
    read_entries(model)  # a damaged file is reported before the work
    directory = open_data_directory(Path(data or _find_training_data(model)), ja_dict=ja_dict)
    directions = TaskSet.from_metadata(translator.metadata).translation_directions
    texts = {
        direction: text
        for direction in directions
        if (text := _read_dev_text(directory, split, direction, max_lines))
    }
    if not texts:
        raise UserError(
            f"the corpus {split} of {directory.path} has raw text for none of the directions "
            f"{', '.join(map(str, directions))}; choose another --split or --data, or copy the "
            "text into a fairseq-preprocess directory as valid.LANG.txt for both languages"
        )
    results, entries = {}, []
    for direction, text in texts.items():
        fingerprints = compute_fingerprints(translator.find_model_files(*direction))
        reverse = (
            translator.get_decoder(*direction[::-1]) if direction[::-1] in directions else None
        )
        result = _tune_direction(translator.get_decoder(*direction), reverse, text, beam, style)
        results[direction] = result
        entries.append(SettingsEntry(str(direction), fingerprints, result.settings))
    store_entries(model, entries)
    return results


def _find_training_data(model: Path) -> Path:
    if (model / EXPORT_MANIFEST).exists():
        raise UserError(f"the export {model} does not name a data directory; give one with --data")
    import_fairseq()  # only now, so that an export needs no torch
    from fairseq_aggmtl.compat.loading import load_checkpoint
    from fairseq_aggmtl.inference.average import find_data_directory

    checkpoint = find_checkpoint(model, None)
    state = load_checkpoint(checkpoint)
    try:
        return find_data_directory(state, checkpoint)
    except UserError as error:
        raise UserError(f"{error}; give the data directory of {model} with --data") from None


def _read_dev_text(
    directory: DataDirectory, split: str, direction: Direction, max_lines: int
) -> _DevText | None:
    corpus = directory.get_corpus(split, direction)
    sources, references = map(corpus.read_raw_lines, direction)
    if not (sources and references):
        return None
    indices = np.linspace(0, len(sources) - 1, min(max_lines, len(sources))).round().astype(int)
    remove_spaces = directory.tokenizer.pre_tokenizer.remove_word_spaces  # of a tokenized corpus
    return _DevText(
        [sources[index] for index in indices],
        [remove_spaces(references[index], direction.target) for index in indices],
    )


def _tune_direction(
    decoder: Decoder, reverse: Decoder | None, text: _DevText, beam: int, style: str | None
) -> TuningResult:
    """The default search is kept unless reranking scores higher."""
    with track_progress(f"tuning {decoder.direction}", 3 * len(text.sources)) as advance:

        def compute_bleu(settings: StoredSettings) -> float:
            results = decoder.translate(text.sources, DecodingConfig(**settings._asdict()), style)
            advance(len(results))
            outputs = [best.text for best, *_ in results]
            counts = compute_bleu_counts(outputs, text.references, decoder.direction.target)
            return compute_bleu_from_counts(counts)

        before = compute_bleu(_PLAIN_SETTINGS)
        beams = _list_candidates(decoder, reverse, text, beam, style)
        advance(len(text.sources))
        settings = StoredSettings(beam, *select_weights(beams, has_reverse=bool(reverse)))
        after = compute_bleu(settings)
    if after <= before:
        return TuningResult(before, before, _PLAIN_SETTINGS)
    return TuningResult(before, after, settings)


def _list_candidates(
    decoder: Decoder, reverse: Decoder | None, text: _DevText, beam: int, style: str | None
) -> list[list[Candidate]]:
    """The beam of each line, which is searched whole."""
    tokenizer, (source, target) = decoder.tokenizer, decoder.direction
    max_tokens = min(MAX_SEGMENT_TOKENS, decoder.max_source_tokens)
    sources = [tokenizer.encode(line, source)[:max_tokens] for line in text.sources]
    config = DecodingConfig(beam=beam, nbest=beam, text_processing=False)
    beams = decoder.search(sources, config, style)
    rows = [(index, each) for index, hypotheses in enumerate(beams) for each in hypotheses]
    reverse_scores = [0.0] * len(rows)
    if reverse:
        reverse_scores = reverse.score(
            [each.ids for _, each in rows], [sources[i] for i, _ in rows]
        )
    candidates: list[list[Candidate]] = [[] for _ in sources]
    for (index, hypothesis), reverse_score in zip(rows, reverse_scores, strict=True):
        output = tokenizer.decode(hypothesis.ids, target)
        counts = compute_bleu_counts([output], [text.references[index]], target)
        lengths = len(sources[index]), len(hypothesis.ids)
        candidates[index].append(Candidate(hypothesis.score, reverse_score, *lengths, counts))
    return candidates
