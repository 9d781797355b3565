"""A user's text files for a split of a fairseq-preprocess directory, and their alignment."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np

from fairseq_aggmtl.preprocessing.alignment import describe_misalignment, find_misalignment
from fairseq_aggmtl.readers.text_files import read_lines
from fairseq_aggmtl.storage.fairseq_corpus import FairseqCorpus, Split, decode_stream
from fairseq_aggmtl.storage.fairseq_data import FairseqDirectory
from fairseq_aggmtl.tokenization.tokenizer import SPECIAL_SYMBOLS, UNK
from fairseq_aggmtl.utils.errors import UserError

_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_SUBWORD_MARK = re.compile(r"@@ |^▁")
# A pipeline can rewrite single lines, but a missing line shifts all that follow.
_MAX_CONSECUTIVE_MISMATCHES, _MAX_MISMATCH_SHARE = 4, 0.02


def select_splits(data: FairseqDirectory, name: str) -> dict[Split, FairseqCorpus]:
    """The splits of all shards that ``name``, which is train, dev or test, stands for."""
    prefix = "valid" if name == "dev" else name
    corpora = data.fairseq_corpora.values()
    return {c.split: c for c in corpora if c.split and c.split.name.startswith(prefix)}


class SplitText:
    """The files, concatenated, have one line for each line of the splits."""

    def __init__(
        self, data: FairseqDirectory, name: str, paths: Sequence[Path], encoding: str | None
    ) -> None:
        self.paths, self.corpora = paths, select_splits(data, name)
        self._tokenizer, self._encoding = data.tokenizer, encoding
        self._description = " + ".join(map(str, paths))
        self._splits_description = " + ".join(str(Path(*split)) for split in self.corpora)
        if not self.corpora:
            raise UserError(f"{data.path} has no split for --{name}; leave it out")
        self._line_count = expected = sum(each.record.lines for each in self.corpora.values())
        line_count = last_text_line = 0
        for line_count, line in enumerate(self._read_files(), start=1):
            last_text_line = line_count if line.strip() else last_text_line
        if not last_text_line <= expected <= line_count:  # trailing blank lines are harmless
            raise UserError(
                f"{self._description} has {line_count:,} lines but {self._splits_description} has "
                f"{expected:,}; give the lines that were binarized, after any cleaning"
            )

    def read_lines(self, split: Split) -> Iterator[str]:
        sizes = [corpus.record.lines for corpus in self.corpora.values()]
        index = list(self.corpora).index(split)
        return islice(self._read_all_lines(), sum(sizes[:index]), sum(sizes[: index + 1]))

    def check_content(self, lang: str) -> None:
        """Raises ``UserError`` unless the files have the raw text of the stream ``lang``."""
        if any(lang not in corpus.prefixes for corpus in self.corpora.values()):
            return
        decoded = chain(*(decode_stream(c, lang, self._tokenizer) for c in self.corpora.values()))
        max_count = _MAX_MISMATCH_SHARE * self._line_count
        mismatches: list[int] = []
        run_length = 0
        for number, (line, expected) in enumerate(
            zip(self._read_all_lines(), decoded, strict=True), 1
        ):
            has_subwords = bool(_SUBWORD_MARK.search(line))
            if is_source_of(line, expected) and not has_subwords:
                run_length = 0
                continue
            mismatches.append(number)
            run_length += 1
            is_shifted = run_length > _MAX_CONSECUTIVE_MISMATCHES
            if not (is_shifted or len(mismatches) > max(max_count, 1)):
                continue
            if has_subwords:
                raise UserError(f"{self._description} has subwords; give the raw text")
            raise UserError(
                f"{self._description} is misaligned with {self._splits_description} from line "
                f"{mismatches[-run_length if is_shifted else 0]:,}; give the lines that were "
                "binarized, in their order"
            )

    def check_lengths(self, lang: str) -> None:
        """Raises ``UserError`` where the lengths of the lines stop following those of ``lang``."""
        sizes = np.concatenate([each.get_stream(lang).sizes for each in self.corpora.values()])
        line_lengths = [len(line.strip()) for line in self._read_all_lines()]
        lengths = np.array([sizes, line_lengths], np.int64).T
        indices = np.flatnonzero(lengths.all(axis=1))
        if (index := find_misalignment(lengths[indices])) is not None:
            sides = (self._splits_description, self._description)
            raise UserError(describe_misalignment(sides, int(indices[index]) + 1))

    def _read_all_lines(self) -> Iterator[str]:
        return islice(self._read_files(), self._line_count)

    def _read_files(self) -> Iterator[str]:
        return chain.from_iterable(read_lines(path, self._encoding) for path in self.paths)


def is_source_of(raw_line: str, decoded_line: str) -> bool:
    """Whether the letters and digits of ``decoded_line`` occur in ``raw_line``, in their order."""
    raw, decoded = (
        _NOT_ALPHANUMERIC.sub("", unicodedata.normalize("NFKC", line).casefold())
        for line in (raw_line, decoded_line.replace(SPECIAL_SYMBOLS[UNK], ""))
    )
    remaining = iter(raw)
    return raw == decoded or all(character in remaining for character in decoded)
