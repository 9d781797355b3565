"""Filtering and pre-tokenizing one corpus, and encoding it once there is a tokenizer."""

from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain, repeat, starmap
from pathlib import Path

import numpy as np

from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE
from fairseq_aggmtl.languages.tokens import STEM, compose_kana, normalize_line
from fairseq_aggmtl.preprocessing.cleaning import (
    DUPLICATE,
    HELD_OUT,
    OVERLAP,
    CleaningConfig,
    find_duplicates,
    find_overlap,
    iterate_drop_reasons,
)
from fairseq_aggmtl.preprocessing.content import CONTENT_REASONS
from fairseq_aggmtl.preprocessing.corpus_writer import CorpusWriter
from fairseq_aggmtl.preprocessing.keys import NO_KEYS, Keys, Mask
from fairseq_aggmtl.preprocessing.scan import CorpusScan
from fairseq_aggmtl.preprocessing.words import (
    TokenCounts,
    WordFilter,
    WordStream,
    pre_tokenize_rows,
)
from fairseq_aggmtl.storage.data import CorpusRecord
from fairseq_aggmtl.tokenization.pre_tokenizer import PreTokenizer
from fairseq_aggmtl.tokenization.tokenizer import Tokenizer
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.progress import track_progress

_FLAGS_BY_DROP_REASON = {
    OVERLAP: "--keep-overlap",
    **dict.fromkeys(CONTENT_REASONS, "--no-content-filters"),
}


@dataclass
class CorpusSummary:
    name: str
    read_count: int = 0
    kept_count: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    overlap_count: int = 0  # kept rows that share a sentence between training and dev or test
    tokens: dict[str, TokenCounts] = field(default_factory=dict)


@dataclass(frozen=True)
class Summary:
    corpora: list[CorpusSummary]
    vocabulary_size: int


class CorpusBuilder:
    def __init__(self, name: str, directory: Path, scan: CorpusScan, record: CorpusRecord) -> None:
        self._scan, self._role = scan, record.role
        self._writer = CorpusWriter(directory, record)
        # Stems are taken from real Japanese only, never from machine output.
        has_stems = STEMMED_LANGUAGE in scan.langs and record.real_side in (None, STEMMED_LANGUAGE)
        names = [*scan.langs, STEM] if has_stems else scan.langs
        self.streams = {stream: WordStream(directory / f".{stream}.words") for stream in names}
        self._summary = CorpusSummary(name)

    def filter_and_pre_tokenize(
        self,
        pre_tokenizer: PreTokenizer,
        cleaning: CleaningConfig,
        opposite_keys: Keys = NO_KEYS,
        *,
        workers: int,
        is_external_output: bool = False,
    ) -> None:
        """Apply the filters of the corpus's role, and pre-tokenize the remaining rows.

        ``opposite_keys`` are the fuzzy keys of dev and test or, for a test corpus, of the training
        text. ``is_external_output`` is set for a synthetic corpus that another system translated.
        """
        scan, role = self._scan, self._role
        overlap = find_overlap(scan.fuzzy_keys, opposite_keys)
        # A monolingual or synthetic sentence from dev or test is never kept.
        if role in ("mono", "synthetic") or (role == "train" and not cleaning.keeps_overlap):
            scan = scan.drop_rows({OVERLAP: overlap})
        if cleaning.drop_duplicates and role != "test":
            scan = scan.drop_rows({DUPLICATE: find_duplicates(scan.keys)})
        # Our own synthetic pairs were filtered in subwords, during translation.
        word_filter = WordFilter(cleaning) if role in ("train", "mono") else None
        if is_external_output:
            real_side = self._writer.record.real_side if cleaning.content_filters else None
            word_filter = WordFilter(cleaning, real_side)
        kept = self._pre_tokenize(scan, pre_tokenizer, word_filter, workers)
        self._summary.read_count, self._summary.kept_count = len(kept), int(kept.sum())
        self._summary.overlap_count = int((overlap & kept).sum())
        self._check_not_empty()
        self._writer.write_keys(scan.keys[kept])

    def write_corpus(self, tokenizer: Tokenizer, workers: int) -> CorpusSummary:
        for name, stream in self.streams.items():
            chunks, self._summary.tokens[name] = stream.encode_words(name, tokenizer, workers)
            self._writer.write_stream(name, chunks, tokenizer)
        self._writer.write_record()
        return self._summary

    def _pre_tokenize(
        self,
        scan: CorpusScan,
        pre_tokenizer: PreTokenizer,
        word_filter: WordFilter | None,
        workers: int,
    ) -> Mask:
        """Write the raw text and the log of dropped rows, and return the mask of kept rows."""
        row_count = len(scan.keys)
        drop_reasons = iterate_drop_reasons(scan.drop_masks, row_count)
        rows = pre_tokenize_rows(
            zip(scan.read_rows(), drop_reasons, strict=True),
            self.streams,
            scan.langs,
            pre_tokenizer,
            word_filter,
            workers,
        )
        paths: Iterable[str] = chain(*starmap(repeat, scan.source_sizes), repeat(""))
        kept = np.zeros(row_count, dtype=bool)
        raw_langs = scan.langs if self._role in ("test", "synthetic") else ()
        with (
            track_progress(f"analyzing {self._summary.name}", row_count) as advance_progress,
            self._writer.open_drop_log() as log,
            ExitStack() as stack,
        ):
            files = [stack.enter_context(self._writer.open_raw_text(lang)) for lang in raw_langs]
            for index, ((row, drop_reason), path) in enumerate(zip(rows, paths, strict=False)):
                advance_progress(1)
                if drop_reason is None:
                    kept[index] = True
                    for file, text in zip(files, row.texts, strict=False):
                        file.write(compose_kana(text) + "\n")  # as a model writes it
                    continue
                self._summary.dropped[drop_reason] += 1
                if drop_reason != HELD_OUT:
                    cells = [*row.texts, path] if path else row.texts
                    print(row.line, drop_reason, *map(_format_cell, cells), sep="\t", file=log)
        return kept

    def _check_not_empty(self) -> None:
        if self._summary.kept_count:
            return
        dropped = self._summary.dropped
        causes = ", ".join(f"{count:,} {reason}" for reason, count in dropped.items())
        flags = sorted({flag for key, flag in _FLAGS_BY_DROP_REASON.items() if key in dropped})
        if self._role != "train":
            flags = [flag for flag in flags if flag != _FLAGS_BY_DROP_REASON[OVERLAP]]
        advice = f"; to keep them, pass {' '.join(flags)}" * bool(flags)
        raise UserError(f"every line of {self._summary.name} was dropped ({causes}){advice}")


def _format_cell(text: str) -> str:
    """Text that a spreadsheet will not parse as a formula or a quoted cell."""
    text = normalize_line(text)
    return " " + text if text.startswith(tuple('=+-@"')) else text
