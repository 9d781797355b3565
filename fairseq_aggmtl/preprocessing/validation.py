"""The first pass over a corpus, which reports errors in its files before the long work starts."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from fairseq_aggmtl.languages.registry import get_language
from fairseq_aggmtl.languages.scripts import looks_tokenized
from fairseq_aggmtl.languages.widths import WidthClass, find_widths
from fairseq_aggmtl.preprocessing.alignment import describe_misalignment, find_misalignment
from fairseq_aggmtl.preprocessing.content import find_content_drop_reason
from fairseq_aggmtl.preprocessing.keys import EMPTY_KEY, Keys
from fairseq_aggmtl.preprocessing.scan import CorpusScan, build_mask, concatenate_scans, scan_rows
from fairseq_aggmtl.readers.columns import Row
from fairseq_aggmtl.readers.corpus_reader import CorpusReader, check_language
from fairseq_aggmtl.readers.variants import describe_variant_conflict
from fairseq_aggmtl.utils.errors import UserError

OTHER_SCRIPT = "also in the chosen script"

_SAMPLE_ROWS = 1000
_MAX_OCCURRENCES = 20  # a text that occurs more often may be a placeholder, such as "N/A"


def detect_tokenized_languages(source: CorpusReader) -> list[str]:
    """The streams of languages written without spaces whose text has a space after each word."""
    rows = (row for row in source.read_rows() if not row.drop_reason)
    return _select_tokenized(source.streams, [row.texts for row in islice(rows, _SAMPLE_ROWS)])


def validate_source(source: CorpusReader, tokenized: Sequence[str]) -> Keys:
    """Validate one source, and return the key of each sentence."""
    return validate_corpus([source], tokenized).keys


def validate_corpus(
    sources: Sequence[CorpusReader],
    tokenized: Sequence[str],
    *,
    filter_content: bool = False,
    check_alignment: bool = False,
    text_processing: bool = False,
) -> CorpusScan:
    """Validate each source, and find the key of each sentence and the rows to drop."""
    scans = []
    for source in sources:
        is_parallel = len(source.langs) > 1
        validator = _SourceValidator(source)
        rows = validator.observe_rows(filter_content and is_parallel)
        scan = scan_rows(source.streams, source.read_rows, rows, text_processing=text_processing)
        validator.check_languages(scan.keys, tokenized)
        scan = replace(validator.resolve_variants(scan), width_counts=validator.width_counts)
        if check_alignment and is_parallel:
            validator.check_alignment(scan.keys)
        scans.append(scan)
    return concatenate_scans(scans, [str(source.path) for source in sources])


class _SourceValidator:
    """Collects statistics while one source is scanned, and then checks them."""

    def __init__(self, source: CorpusReader) -> None:
        self._source = source
        self._sample: list[tuple[str, ...]] = []
        self._lengths = array("i")
        self.width_counts: Counter[tuple[str, WidthClass, bool]] = Counter()
        self._variant_counts: Counter[str] = Counter()  # by the text
        self._indices_by_variant: dict[str, array[int]] = defaultdict(lambda: array("q"))  # by tag

    def observe_rows(self, filter_content: bool) -> Iterator[Row]:
        """The source's rows, with the drop reasons of the content filters."""
        other_lang = self._source.langs[-1]
        detect_variant = get_language(other_lang).detect_variant
        streams = enumerate(self._source.streams)
        unspaced = [(column, each) for column, each in streams if not get_language(each).has_spaces]
        for index, row in enumerate(self._source.read_rows()):
            texts = row.texts
            self._lengths.extend(map(len, texts))
            if row.drop_reason:
                yield row
                continue
            if len(self._sample) < _SAMPLE_ROWS:
                self._sample.append(texts)
            is_filtered = filter_content and texts[0].strip() and texts[1].strip()
            if is_filtered and (drop_reason := find_content_drop_reason(texts, other_lang)):
                yield row._replace(drop_reason=drop_reason)
                continue
            for column, stream in unspaced:
                for width in find_widths(texts[column]):
                    self.width_counts[stream, *width] += 1
            if row.variant:
                self._indices_by_variant[row.variant].append(index)
            if detect_variant and (variant := detect_variant(texts[-1:])):
                self._variant_counts[variant] += 1
            yield row

    def check_languages(self, keys: Keys, tokenized: Sequence[str]) -> None:
        source, sample = self._source, self._sample
        has_text = any(all(map(str.strip, texts)) for texts in sample)
        if not (has_text or (keys != EMPTY_KEY).all(axis=1).any()):
            raise UserError(
                f"{source.path} holds no {'-'.join(source.langs)} text; check the path and --lang"
            )
        segmented = set(_select_tokenized(source.streams, sample)).difference(tokenized)
        for lang, lines in zip(source.langs, zip(*sample, strict=True), strict=True):
            check_language(lines, lang, source.describe_side(lang), "are the languages swapped?")
        for lang, stream in zip(source.langs, source.streams, strict=True):
            if stream in segmented:
                raise UserError(
                    f"{source.describe_side(lang)} is tokenized but train is not, or only in "
                    "part; give it as raw text"
                )

    def resolve_variants(self, scan: CorpusScan) -> CorpusScan:
        """Handle sentences that have one row for each script, as in a multi-file XLIFF document."""
        scan = replace(scan, variant_counts=self._variant_counts)
        lang, indices = self._source.langs[-1], self._indices_by_variant
        if len(indices) < 2:
            return scan
        masks = {code: build_mask(each, len(scan.keys)) for code, each in indices.items()}
        selected = masks.pop(lang if lang in masks else min(masks))
        sentence_keys = scan.keys[:, 0]
        is_repeated = np.isin(sentence_keys, sentence_keys[selected]) & (sentence_keys != EMPTY_KEY)
        is_repeated &= np.any(list(masks.values()), axis=0)
        if lang not in indices and is_repeated.any():
            raise UserError(describe_variant_conflict(str(self._source.path), indices))
        scan.keys[is_repeated] = scan.fuzzy_keys[is_repeated] = EMPTY_KEY
        return scan.drop_rows({OTHER_SCRIPT: is_repeated})

    def check_alignment(self, keys: Keys) -> None:
        source = self._source
        lengths: NDArray[np.int32] = np.frombuffer(self._lengths, np.int32).reshape(keys.shape)
        is_informative = (keys != EMPTY_KEY).all(axis=1)
        for column in keys.T:
            values, counts = np.unique(column, return_counts=True)
            is_informative &= ~np.isin(column, values[counts > _MAX_OCCURRENCES])
        indices = np.flatnonzero(is_informative)
        if (index := find_misalignment(lengths[indices])) is not None:
            row = next(islice(source.read_rows(), int(indices[index]), None))
            raise UserError(
                describe_misalignment(map(source.describe_side, source.langs), row.line)
            )


def _select_tokenized(streams: Sequence[str], sample: Iterable[Sequence[str]]) -> list[str]:
    sides = zip(streams, zip(*sample, strict=True), strict=False)
    return [
        stream
        for stream, lines in sides
        if not get_language(stream).has_spaces and looks_tokenized(lines)
    ]
