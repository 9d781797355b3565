"""The result of the first pass over a corpus: its sentence keys, and the rows to drop."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, compress
from operator import call

import numpy as np
from numpy.typing import NDArray

from fairseq_aggmtl.languages.widths import WidthClass
from fairseq_aggmtl.preprocessing.keys import (
    EMPTY_KEY,
    Keys,
    Mask,
    build_normalizer,
    compute_fuzzy_key,
    compute_sentence_key,
)
from fairseq_aggmtl.readers.columns import Row


@dataclass(frozen=True)
class CorpusScan:
    langs: tuple[str, ...]  # stream names
    read_rows: Callable[[], Iterable[Row]]
    keys: Keys  # EMPTY_KEY in the rows that the reader or a content filter rejected
    fuzzy_keys: Keys  # likewise; near-duplicates share one
    drop_masks: Mapping[str, Mask]  # by drop reason; the first that holds a row names it
    # The path and row count of each source, if a line number alone is ambiguous.
    source_sizes: Sequence[tuple[str, int]] = ()
    # The number of lines in each script, if the last language has several.
    variant_counts: Counter[str] = field(default_factory=Counter)
    # The number of numbers and acronyms by stream, class and whether they have full width.
    width_counts: Counter[tuple[str, WidthClass, bool]] = field(default_factory=Counter)

    def drop_rows(self, drop_masks: Mapping[str, Mask]) -> "CorpusScan":
        merged = dict(self.drop_masks)
        for drop_reason, mask in drop_masks.items():
            merged[drop_reason] = mask | merged.get(drop_reason, False)
        return replace(self, drop_masks=merged)

    def extract_rows[Key](self, masks: Mapping[Key, Mask]) -> dict[Key, "CorpusScan"]:
        """The rows of each mask as an unfiltered corpus in memory, read in one pass."""
        if not masks:
            return {}
        union = np.any(list(masks.values()), axis=0)
        rows = list(compress(self.read_rows(), union))
        return {
            key: CorpusScan(
                self.langs,
                list(compress(rows, mask[union])).copy,
                self.keys[mask],
                self.fuzzy_keys[mask],
                {},
            )
            for key, mask in masks.items()
        }


def scan_rows(
    langs: tuple[str, ...],
    read_rows: Callable[[], Iterable[Row]],
    first_pass: Iterable[Row] | None = None,
    *,
    text_processing: bool = False,
) -> CorpusScan:
    """Each call of ``read_rows`` gives the same rows. ``first_pass`` may add drop reasons."""
    normalizers = [build_normalizer(lang, text_processing=text_processing) for lang in langs]
    flat_keys, flat_fuzzy_keys = array("Q"), array("Q")
    dropped_indices: defaultdict[str, array[int]] = defaultdict(lambda: array("q"))
    for index, row in enumerate(first_pass or read_rows()):
        texts = list(map(call, normalizers, row.texts))
        flat_keys.extend(map(compute_sentence_key, texts))
        flat_fuzzy_keys.extend(map(compute_fuzzy_key, texts))
        if row.drop_reason:
            dropped_indices[row.drop_reason].append(index)
    keys, fuzzy_keys = (
        np.frombuffer(each, np.uint64).reshape(-1, len(langs))
        for each in (flat_keys, flat_fuzzy_keys)
    )
    drop_masks = {reason: build_mask(each, len(keys)) for reason, each in dropped_indices.items()}
    for mask in drop_masks.values():
        keys[mask] = fuzzy_keys[mask] = EMPTY_KEY
    return CorpusScan(langs, read_rows, keys, fuzzy_keys, drop_masks)


def concatenate_scans(scans: Sequence[CorpusScan], paths: Sequence[str]) -> CorpusScan:
    if len(scans) == 1:
        return scans[0]
    drop_masks = {
        reason: np.concatenate(
            [scan.drop_masks.get(reason, np.zeros(len(scan.keys), dtype=bool)) for scan in scans]
        )
        for reason in dict.fromkeys(chain(*(scan.drop_masks for scan in scans)))
    }
    return CorpusScan(
        scans[0].langs,
        lambda: chain.from_iterable(scan.read_rows() for scan in scans),
        np.concatenate([scan.keys for scan in scans]),
        np.concatenate([scan.fuzzy_keys for scan in scans]),
        drop_masks,
        [(path, len(scan.keys)) for path, scan in zip(paths, scans, strict=True)],
        sum((scan.variant_counts for scan in scans), Counter()),
        sum((scan.width_counts for scan in scans), Counter()),
    )


def build_mask(indices: Sequence[int] | NDArray[np.integer], row_count: int) -> Mask:
    mask = np.zeros(row_count, dtype=bool)
    mask[indices] = True
    return mask
