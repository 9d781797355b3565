"""The stored keys of the inputs and settings of ``prepare`` and ``prepare --add``.

The format 1 texts are literal templates. They must not follow a rename of a class or a field.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from fairseq_aggmtl.preprocessing.cleaning import CleaningConfig
from fairseq_aggmtl.preprocessing.config import AddConfig, PrepareConfig
from fairseq_aggmtl.readers.corpus_reader import CorpusReader
from fairseq_aggmtl.storage.data import CorpusRecord
from fairseq_aggmtl.storage.origin import Origin, is_made_from
from fairseq_aggmtl.utils.digests import compute_files_digest
from fairseq_aggmtl.utils.errors import UserError

_NO_TEXT_PROCESSING = "--no-text-processing"
_FORMAT_1_CLEANING = (
    "Cleaning(max_length={--max-length!r}, max_ratio={--max-ratio!r}, "
    "drop_duplicates={--drop-duplicates!r}, drop_overlap={drop_overlap!r})"
)
_FORMAT_1_PREPARE = (
    "[Recipe(analyser=Analyser(ja_dict={--ja-dict!r}, tokenized={--tokenized!r}, "
    "stem_aware={--stem-aware!r}, truecase={truecase!r}), cleaning=" + _FORMAT_1_CLEANING + ", "
    "bpe_merges={--bpe-merges!r}, word_vocab={--word-vocab!r}, hold_out={--hold-out!r}, "
    "style={--style!r}, weight={--weight!r}), {sources}]"
)
_FORMAT_1_ADD = (
    "[CorpusRecord(role={role!r}, lines=0, streams=[], digest='', weight={--weight!r}, "
    "style={--style!r}, style_slot=None, real_side=None, made_by={{}}), "
    + _FORMAT_1_CLEANING
    + ", {sources}]"
)
_FORMAT_1_SOURCE = "[{digests!r}, {langs!r}, {encodings!r}, {columns!r}, {first!r}]"


def build_prepare_origin(
    config: PrepareConfig, splits: Mapping[str, Mapping[str, Sequence[CorpusReader]]]
) -> Origin:
    options = {
        "--lang": [sources[0].langs[-1] for sources in splits["train"].values()],
        "--ja-dict": config.pre_tokenizer.ja_dict,
        "--tokenized": list(config.pre_tokenizer.tokenized),
        "--stem-aware": config.pre_tokenizer.stem_aware,
        "truecase": config.pre_tokenizer.truecase,
        _NO_TEXT_PROCESSING: not config.pre_tokenizer.text_processing,
        "--bpe-merges": config.bpe_merges,
        "--word-vocab": config.word_vocab,
        "--hold-out": config.hold_out,
        "--style": config.style,
        "--weight": config.weight,
    }
    inputs = {
        f"--{name} corpus": list(chain(*splits[name].values())) for name in ("train", "dev", "test")
    }
    return _build_origin(options, config.cleaning, inputs, _FORMAT_1_PREPARE)


def is_prepared_from(directory: Path, origin: Origin) -> bool:
    """``is_made_from``. Data that predates --no-text-processing matches with and without it."""
    try:
        return is_made_from(directory, origin)
    except UserError:
        with suppress(UserError):
            options = {**origin.options, _NO_TEXT_PROCESSING: None}
            return is_made_from(directory, replace(origin, options=options))
        raise


def build_add_origin(
    record: CorpusRecord, config: AddConfig, sources: Mapping[str, Sequence[CorpusReader]]
) -> Origin:
    """``sources`` has one language's readers by split. Those of the corpus itself come first."""
    main, *splits = sources
    options = {"role": record.role, "--style": record.style, "--weight": record.weight}
    origin = _build_origin(options, config.cleaning, {"corpus": sources[main]}, _FORMAT_1_ADD)
    later_options = {
        "--synthetic-lang": list(config.synthetic_langs) or None,
        "--hold-out": config.hold_out and (config.hold_out.size or "auto"),
        **{f"--{split} corpus": list(map(_encode_source, sources[split])) for split in splits},
    }
    return Origin({**origin.options, **later_options}) if any(later_options.values()) else origin


def build_task_origin(
    source_langs: Sequence[str],
    sources: Sequence[tuple[CorpusReader, Path]],
    cleaning: CleaningConfig,
) -> Origin:
    return Origin(
        {
            "--task-source": list(source_langs),
            "corpus": [_encode_source(reader) for reader, _ in sources],
            "--task-file": [compute_files_digest([path]) for _, path in sources if path.is_file()],
            "--max-length": cleaning.max_length,
        }
    )


def _build_origin(
    options: Mapping[str, Any],
    cleaning: CleaningConfig,
    inputs: Mapping[str, Sequence[CorpusReader]],
    format_1_template: str,
) -> Origin:
    encoded = {key: list(map(_encode_source, sources)) for key, sources in inputs.items()}
    options = {
        **options,
        "--max-length": cleaning.max_length,
        "--max-ratio": cleaning.max_ratio,
        "--drop-duplicates": cleaning.drop_duplicates,
        "--keep-overlap": cleaning.keeps_overlap,
        "--no-content-filters": not cleaning.content_filters,
        **encoded,
    }
    if any(len(sources) > 1 for sources in encoded.values()):
        return Origin(options)  # format 1 used only the last, which is not the requested result
    source_texts = (
        _FORMAT_1_SOURCE.format_map(sources[0]) if sources else "None"
        for sources in encoded.values()
    )
    text = format_1_template.format_map(
        {**options, "drop_overlap": bool(cleaning.drop_overlap), "sources": ", ".join(source_texts)}
    )
    return Origin(options, text)


def _encode_source(source: CorpusReader) -> dict[str, Any]:
    """The choice of tuple or list is that of format 1."""
    return {
        "digests": source.compute_digests(),
        "langs": tuple(source.langs),
        "encodings": tuple(source.encodings),
        "columns": list(source.columns) or (),
        "first": source.first,
    }
