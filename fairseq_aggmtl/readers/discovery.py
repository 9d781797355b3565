"""Finding which of several requested languages a corpus has."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from fairseq_aggmtl.languages.registry import get_language
from fairseq_aggmtl.languages.word_evidence import (
    IDENTIFIABLE_LANGUAGES,
    identify_by_function_words,
)
from fairseq_aggmtl.readers.column_inference import fits_language
from fairseq_aggmtl.readers.corpus_reader import CorpusReader
from fairseq_aggmtl.readers.errors import MissingLanguageError
from fairseq_aggmtl.readers.headings import ends_sentence
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.progress import print_note

_SAMPLE_ROWS = 100


def split_by_language(source: CorpusReader) -> list[CorpusReader]:
    """One reader of pairs for each language of ``source.langs[1:]`` that the corpus has."""
    stemmed_lang, *langs = source.langs
    source.check_column_count()
    if len(langs) < 2:
        return [source]
    readers = {
        lang: replace(
            source,
            langs=(stemmed_lang, lang),
            columns=[*source.columns[:1], *source.columns[index : index + 1]],
            peer_langs=tuple(other for other in langs if other != lang),
        )
        for index, lang in enumerate(langs, start=1)
    }
    errors = []
    langs_by_sample = defaultdict(list)
    for lang, reader in readers.items():
        try:
            langs_by_sample[_read_sample(reader)].append(lang)
        except MissingLanguageError as error:
            errors.append(error)
    if not langs_by_sample:
        raise MissingLanguageError(
            f"{source.path} has none of --lang {','.join(langs)}: {errors[0]}"
        )
    found = {_select_language(source, *item) for item in langs_by_sample.items()}
    if missing := [lang for lang in langs if lang not in found]:
        print_note(f"{source.path} has {', '.join(sorted(found))} but not {', '.join(missing)}")
    return [
        replace(reader, peer_langs=tuple(filter(found.__contains__, reader.peer_langs)))
        for lang, reader in readers.items()
        if lang in found
    ]


def _read_sample(reader: CorpusReader) -> tuple[str, ...]:
    """The first translations that the corpus has in the reader's second language."""
    rows = replace(reader, first=None).read_rows()
    sample = tuple(islice((row.texts[1] for row in rows if not row.drop_reason), _SAMPLE_ROWS))
    if not sample:
        raise MissingLanguageError(f"it has no {'-'.join(reader.langs)} pair; check the path")
    return sample


def _select_language(source: CorpusReader, sample: Sequence[str], langs: Sequence[str]) -> str:
    """Several languages select the same text if the file does not label it."""
    if len(langs) == 1:
        return langs[0]
    languages = [
        language
        for language in map(get_language, langs)
        if 2 * sum(map(language.has_script, sample)) > len(sample)
        and fits_language(sample, language.code)
    ]
    identified = identify_by_function_words(sample)
    if identified and identified in langs:
        return identified
    # Sentences, unlike terms, would have their language's function words.
    if len(languages) > 1 and 2 * sum(map(ends_sentence, sample)) > len(sample):
        languages = [each for each in languages if each.code not in IDENTIFIABLE_LANGUAGES]
    if len(languages) != 1:
        raise UserError(
            f"{source.path} has text that could be {' or '.join(langs)}; "
            "give it a heading or tag with its language code"
        )
    return languages[0].code
