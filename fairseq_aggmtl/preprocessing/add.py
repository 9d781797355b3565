"""Adding a corpus, with any dev and test text of its own, to an existing data directory."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE
from fairseq_aggmtl.preprocessing.cleaning import CleaningConfig, find_overlap
from fairseq_aggmtl.preprocessing.config import AddConfig
from fairseq_aggmtl.preprocessing.corpus_builder import CorpusBuilder, Summary
from fairseq_aggmtl.preprocessing.extension import extend_vocabulary, needs_extension
from fairseq_aggmtl.preprocessing.hold_out import TEST_SPLITS, Part, hold_out_missing_parts
from fairseq_aggmtl.preprocessing.keys import (
    NO_KEYS,
    Keys,
    concatenate_keys,
    load_held_out_keys,
    load_training_keys,
)
from fairseq_aggmtl.preprocessing.origins import build_add_origin
from fairseq_aggmtl.preprocessing.scan import CorpusScan, scan_rows
from fairseq_aggmtl.preprocessing.script_settings import add_script_settings
from fairseq_aggmtl.preprocessing.validation import validate_corpus
from fairseq_aggmtl.readers.columns import Row
from fairseq_aggmtl.readers.corpus_reader import CorpusReader
from fairseq_aggmtl.storage.data import (
    CORPORA,
    CorpusRecord,
    DataDirectory,
    check_name,
    name_corpus,
)
from fairseq_aggmtl.storage.origin import Origin, is_made_from, write_origin
from fairseq_aggmtl.tokenization.pre_tokenizer import PreTokenizer
from fairseq_aggmtl.utils.atomic import check_path_unused, write_directory_atomically
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.workers import get_default_worker_count

MAIN_SPLIT = "train"  # the key of the corpus itself, whatever its role

Sources = Mapping[str, Mapping[str, Sequence[CorpusReader]]]  # by split and language


class _NewCorpus(NamedTuple):
    name: str
    record: CorpusRecord
    origin: Origin | None = None


def add_corpus(
    data: DataDirectory, name: str, sources: Sources, config: AddConfig, *, workers: int
) -> Summary | None:
    """Add one corpus for each language of ``sources[MAIN_SPLIT]``, and NAME-dev and NAME-test.

    Returns ``None`` if the same command has added them before.
    """
    check_name(name, "corpus")
    planned = _plan_corpora(data, name, sources, config)
    missing = {
        part: corpus
        for part, corpus in planned.items()
        if not (corpus.origin and is_made_from(data.path / CORPORA / corpus.name, corpus.origin))
    }
    if not missing:
        return None
    for (_, lang), corpus in missing.items():
        _check_split_name(data, corpus.record, lang)
        check_new_corpus(data, corpus.name, corpus.record.style)
    pre_tokenizer = data.tokenizer.pre_tokenizer
    scans = {
        (split, lang): _scan_sources(data, readers, planned[split, lang].record, config.cleaning)
        for split, readers_by_language in sources.items()
        for lang, readers in readers_by_language.items()
    }
    if new_languages := {
        readers[0].langs[-1]: scans[MAIN_SPLIT, lang]
        for lang, readers in sources[MAIN_SPLIT].items()
        if lang not in data.tokenizer.target_vocabularies
    }:
        pre_tokenizer = add_script_settings(pre_tokenizer, new_languages, [STEMMED_LANGUAGE])
        config = replace(config, extend_vocabulary=True)

    # Without the parts that a killed command wrote, the same rows are held out again.
    names = {corpus.name for corpus in planned.values()}
    others = replace(data, corpora={n: c for n, c in data.corpora.items() if n not in names})
    test_parts = [part for part, corpus in planned.items() if corpus.record.role == "test"]
    given = {part: scans[part] for part in test_parts if part in scans}
    training_keys = load_training_keys(others, workers) if test_parts else NO_KEYS
    held_out_keys = concatenate_keys(
        [load_held_out_keys(others), *(scan.fuzzy_keys for scan in given.values())]
    )
    if not config.cleaning.keeps_overlap:
        for part in filter(missing.__contains__, given):
            _check_no_overlap(data, missing[part].name, given[part], training_keys)
    if config.hold_out:
        scans = hold_out_missing_parts(scans, config.hold_out, held_out_keys, training_keys)
    contents = [
        (corpus, scans[part], training_keys if part in test_parts else held_out_keys)
        for part, corpus in missing.items()
    ]
    return _write_corpora(data, contents, pre_tokenizer, config, workers)


def add_synthetic_corpus(
    data: DataDirectory,
    name: str,
    langs: tuple[str, str],
    record: CorpusRecord,
    read_rows: Callable[[], Iterable[Row]],
) -> Summary:
    """Add our own translations, without those that have a drop reason or are in dev or test.

    ``langs`` and each row's texts have the stemmed language first. ``read_rows`` is called twice.
    """
    pre_tokenizer = data.tokenizer.pre_tokenizer
    scan = scan_rows(langs, read_rows, text_processing=pre_tokenizer.text_processing)
    contents = [(_NewCorpus(name, record), scan, load_held_out_keys(data))]
    # The teacher and the students of one data directory share its dictionary.
    config = AddConfig(record, CleaningConfig(), extend_vocabulary=False)
    return _write_corpora(data, contents, pre_tokenizer, config, get_default_worker_count())


def check_new_corpus(data: DataDirectory, name: str, style: str | None) -> None:
    check_name(name, "corpus")
    check_path_unused(data.path / CORPORA / name)
    for corpus in data.corpora.values():
        if corpus.record.split == name:
            check_path_unused(data.path / CORPORA / corpus.name)
    if style:
        check_name(style, "style")


def _plan_corpora(
    data: DataDirectory, name: str, sources: Sources, config: AddConfig
) -> dict[Part, _NewCorpus]:
    """The training corpora come first, so that they are the last to be renamed into place."""
    langs = list(sources[MAIN_SPLIT])
    has_several_languages = len({*data.tokenizer.languages, *langs}) > 1
    planned = {}
    for split, lang in ((split, lang) for split in (MAIN_SPLIT, *TEST_SPLITS) for lang in langs):
        is_held_out = config.hold_out and split in config.hold_out.splits
        if not (lang in sources.get(split, ()) or is_held_out):
            continue
        record, part_name = config.record, name
        if split != MAIN_SPLIT:
            record, part_name = CorpusRecord("test", style=record.style), f"{name}-{split}"
        if record.role == "synthetic":
            real_side = lang if config.synthetic_langs == (STEMMED_LANGUAGE,) else STEMMED_LANGUAGE
            record = replace(record, real_side=real_side)
        origin = build_add_origin(
            record, config, {key: each[lang] for key, each in sources.items() if lang in each}
        )
        # A corpus that was added when the directory had one language keeps its name.
        earlier = data.corpora.get(part_name)
        is_split = has_several_languages and record.role != "mono"
        is_split &= not (earlier and lang in earlier.record.streams)
        corpus_name, record_split = name_corpus(part_name, lang, is_split=is_split)
        planned[split, lang] = _NewCorpus(corpus_name, replace(record, split=record_split), origin)
    return planned


def _scan_sources(
    data: DataDirectory,
    sources: Sequence[CorpusReader],
    record: CorpusRecord,
    cleaning: CleaningConfig,
) -> CorpusScan:
    if STEMMED_LANGUAGE in sources[0].streams:
        data.tokenizer.check_language(STEMMED_LANGUAGE)
    return validate_corpus(
        sources,
        data.tokenizer.pre_tokenizer.tokenized,
        filter_content=cleaning.content_filters and record.role != "test",
        check_alignment=cleaning.content_filters,
        text_processing=data.tokenizer.pre_tokenizer.text_processing,
    )


def _check_split_name(data: DataDirectory, record: CorpusRecord, lang: str) -> None:
    """A split can gain a language, but its name must select no corpus of another role."""
    for corpus in data.corpora.values():
        stored = corpus.record
        if record.split and record.split in (corpus.name, stored.split):
            is_part = corpus.name == record.split and stored.split
            if stored.role != record.role or lang in stored.streams or is_part:
                check_path_unused(data.path / CORPORA / corpus.name)


def _check_no_overlap(
    data: DataDirectory, name: str, scan: CorpusScan, training_keys: Keys
) -> None:
    """A stored corpus is immutable and a test set keeps every line, so neither can be filtered."""
    overlap = find_overlap(scan.fuzzy_keys, training_keys) | find_overlap(scan.keys, training_keys)
    if overlap.any():
        raise UserError(
            f"{overlap.sum():,} of the {len(overlap):,} pairs of {name} share a sentence "
            f"with the training text of {data.path}, which inflates scores; give them as --test "
            "for a new data directory, or pass --keep-overlap"
        )


def _write_corpora(
    data: DataDirectory,
    contents: Sequence[tuple[_NewCorpus, CorpusScan, Keys]],
    pre_tokenizer: PreTokenizer,
    config: AddConfig,
    workers: int,
) -> Summary:
    """No corpus is renamed into the data directory until all are written.

    The keys of each corpus are those that it must not overlap.
    """
    tokenizer, builders, training_streams = data.tokenizer, [], []
    with ExitStack() as stack:
        for (name, record, origin), scan, opposite_keys in contents:
            directory = stack.enter_context(write_directory_atomically(data.path / CORPORA / name))
            if origin:
                write_origin(directory, origin)
            builders.append(builder := CorpusBuilder(name, directory, scan, record))
            builder.filter_and_pre_tokenize(
                pre_tokenizer,
                config.cleaning,
                opposite_keys,
                workers=workers,
                is_external_output=bool(config.synthetic_langs),
            )
            if record.role != "test":
                training_streams.append(builder.streams)
        extends = config.extend_vocabulary
        if extends is None:
            extends = any(needs_extension(tokenizer, each, workers) for each in training_streams)
        if extends and training_streams:
            tokenizer = extend_vocabulary(data, training_streams, pre_tokenizer)
        summaries = [builder.write_corpus(tokenizer, workers) for builder in builders]
    return Summary(summaries, len(tokenizer.symbols))
