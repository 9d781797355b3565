"""Building a data directory from raw parallel text."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from fairseq_aggmtl.preprocessing.config import PrepareConfig
from fairseq_aggmtl.preprocessing.corpus_builder import CorpusBuilder, Summary
from fairseq_aggmtl.preprocessing.hold_out import TEST_SPLITS, HoldOutConfig, hold_out_missing_parts
from fairseq_aggmtl.preprocessing.keys import concatenate_keys
from fairseq_aggmtl.preprocessing.origins import build_prepare_origin, is_prepared_from
from fairseq_aggmtl.preprocessing.script_settings import add_script_settings
from fairseq_aggmtl.preprocessing.validation import validate_corpus
from fairseq_aggmtl.preprocessing.words import count_words
from fairseq_aggmtl.readers.corpus_reader import CorpusReader
from fairseq_aggmtl.storage.data import CORPORA, CorpusRecord, check_name, name_corpus
from fairseq_aggmtl.storage.manifest import DATA_MANIFEST, write_record, write_tokenizer
from fairseq_aggmtl.storage.origin import write_origin
from fairseq_aggmtl.tokenization.learn_vocabulary import learn_tokenizer
from fairseq_aggmtl.utils.atomic import check_path_unused, write_directory_atomically
from fairseq_aggmtl.utils.progress import print_note


def prepare_data(
    output_directory: Path,
    sources: Mapping[str, Mapping[str, Sequence[CorpusReader]]],
    config: PrepareConfig,
    *,
    workers: int,
) -> Summary | None:
    """``sources`` has the readers to concatenate, by split and language.

    Returns ``None`` if the same command has made ``output_directory`` before.
    """
    origin = build_prepare_origin(config, sources)
    if is_prepared_from(output_directory, origin):
        return None
    check_path_unused(output_directory)
    if config.style:
        check_name(config.style, "style")
    pre_tokenizer, cleaning, langs = config.pre_tokenizer, config.cleaning, list(sources["train"])
    pre_tokenizer.load_stemmer()  # a missing dictionary is reported before any corpus is read
    scans = {
        (split, lang): validate_corpus(
            readers,
            pre_tokenizer.tokenized,
            filter_content=cleaning.content_filters and split == "train",
            check_alignment=cleaning.content_filters,
            text_processing=pre_tokenizer.text_processing,
        )
        for split, readers_by_language in sources.items()
        for lang, readers in readers_by_language.items()
    }
    pre_tokenizer = add_script_settings(
        pre_tokenizer, {sources["train"][lang][0].langs[-1]: scans["train", lang] for lang in langs}
    )
    given_keys = concatenate_keys(
        scan.fuzzy_keys for part, scan in scans.items() if part[0] != "train"
    )
    scans = hold_out_missing_parts(scans, HoldOutConfig(config.hold_out), given_keys)

    with write_directory_atomically(output_directory) as directory:

        def create_builder(split: str, lang: str, record: CorpusRecord) -> CorpusBuilder:
            name, record_split = name_corpus(split, lang, is_split=len(langs) > 1)
            record = replace(record, split=record_split)
            return CorpusBuilder(name, directory / CORPORA / name, scans[split, lang], record)

        record = CorpusRecord("train", weight=config.weight, style=config.style)
        builders = [create_builder("train", lang, record) for lang in langs]
        for builder in builders:
            builder.filter_and_pre_tokenize(pre_tokenizer, cleaning, given_keys, workers=workers)
        print_note("learning the vocabulary")
        tokenizer = learn_tokenizer(
            count_words(builder.streams for builder in builders),
            langs,
            pre_tokenizer,
            bpe_merges=config.bpe_merges,
            word_vocab=config.word_vocab,
        )
        for part in ((split, lang) for split in TEST_SPLITS for lang in langs):
            if part in scans:
                builders.append(create_builder(*part, CorpusRecord("test")))
                builders[-1].filter_and_pre_tokenize(pre_tokenizer, cleaning, workers=workers)
        summaries = [builder.write_corpus(tokenizer, workers) for builder in builders]
        write_tokenizer(directory, tokenizer)
        write_origin(directory, origin)
        write_record(directory / DATA_MANIFEST, {})
    return Summary(summaries, len(tokenizer.symbols))
