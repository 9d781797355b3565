"""Selecting the training rows that become dev and test, where the user gives no such corpus."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from fairseq_aggmtl.preprocessing.cleaning import HELD_OUT, OVERLAP, find_overlap
from fairseq_aggmtl.preprocessing.keys import EMPTY_KEY, NO_KEYS, Keys, Mask, concatenate_keys
from fairseq_aggmtl.preprocessing.scan import CorpusScan, build_mask
from fairseq_aggmtl.storage.streams import Ints
from fairseq_aggmtl.utils.errors import UserError

Part = tuple[str, str]  # a split and a language

TEST_SPLITS = ("dev", "test")


@dataclass(frozen=True)
class HoldOutConfig:
    size: int | None = None  # pairs for each part; None derives it, for a language without dev
    splits: tuple[str, ...] = TEST_SPLITS
    default_percent: int = 5
    max_default_size: int = 1000


def hold_out_missing_parts(
    scans: Mapping[Part, CorpusScan],
    config: HoldOutConfig,
    given_keys: Keys,
    seen_keys: Keys = NO_KEYS,
) -> dict[Part, CorpusScan]:
    """``scans`` with the held-out parts, whose sentences are dropped from every language.

    A row with one of ``given_keys``, those of the given dev and test text, is never held out. One
    with any of ``seen_keys``, those of other training text, is held out last.
    """
    training = {lang: scan for (split, lang), scan in scans.items() if split == "train"}
    masks = _select_held_out(training, scans.keys(), config, given_keys, seen_keys)
    held_out: dict[Part, CorpusScan] = {}
    for lang in training:
        language_masks = {part: mask for part, mask in masks.items() if part[1] == lang}
        held_out |= training[lang].extract_rows(language_masks)
        for mask in language_masks.values():
            training[lang] = training[lang].drop_rows({HELD_OUT: mask})
    held_out_keys = concatenate_keys(scan.fuzzy_keys for scan in held_out.values())
    filtered = {
        ("train", lang): scan.drop_rows({OVERLAP: find_overlap(scan.fuzzy_keys, held_out_keys)})
        for lang, scan in training.items()
    }
    return {**scans, **held_out, **filtered}


def _select_held_out(
    training: Mapping[str, CorpusScan],
    given_parts: Collection[Part],
    config: HoldOutConfig,
    given_keys: Keys,
    seen_keys: Keys,
) -> dict[Part, Mask]:
    """A mask of training rows for each part that is not in ``given_parts``."""
    masks = {}
    held_out_keys = dict.fromkeys(config.splits, NO_KEYS)
    # The smallest language is first, since the others are likelier to have its sentences.
    for lang, scan in sorted(training.items(), key=lambda item: _count_pairs(item[1].keys)):
        keys = scan.fuzzy_keys
        splits = [split for split in config.splits if (split, lang) not in given_parts]
        row_count = config.size
        if row_count is None and "dev" in splits:
            # With several languages, most rows of a table can lack this one.
            pair_count = _count_pairs(keys) if len(training) > 1 else len(keys)
            row_count = pair_count * config.default_percent // 100
            row_count = max(1, min(config.max_default_size, row_count))
        if not (splits and row_count):
            continue
        order = _order_rows(scan, seen_keys)
        selected = _select_rows(keys, order, lang, splits, row_count, given_keys, held_out_keys)
        for split, indices in selected.items():
            masks[split, lang] = build_mask(indices, len(keys))
            held_out_keys[split] = concatenate_keys([held_out_keys[split], keys[indices]])
    return masks


def _count_pairs(keys: Keys) -> int:
    return int((keys != EMPTY_KEY).all(axis=1).sum())


def _order_rows(scan: CorpusScan, seen_keys: Keys) -> Ints:
    """An order that depends on the text alone. Rows whose sentences occur once come first."""
    keys = scan.fuzzy_keys
    _, inverse, counts = np.unique(keys.ravel(), return_inverse=True, return_counts=True)
    has_repeated_sentence = (counts[inverse].reshape(keys.shape) > 1).any(axis=1)
    return np.lexsort((scan.keys.sum(axis=1), has_repeated_sentence, find_overlap(keys, seen_keys)))


def _select_rows(
    keys: Keys,
    order: Ints,
    lang: str,
    splits: Collection[str],
    row_count: int,
    given_keys: Keys,
    held_out_keys: Mapping[str, Keys],
) -> dict[str, list[int]]:
    """``row_count`` row indices for each split. No two of the rows share a sentence.

    To remove few other training pairs, the rows whose stemmed side another language has held out
    for the same split precede the rest of ``order``.
    """
    used_keys = {EMPTY_KEY, *given_keys.tolist()}

    def claim_row(index: int) -> bool:
        is_unused = used_keys.isdisjoint(row_keys := keys[index].tolist())
        if is_unused:
            used_keys.update(row_keys)
        return is_unused

    selected: dict[str, list[int]] = {split: [] for split in splits}
    for split, indices in selected.items():
        for index in order[np.isin(keys[:, 0], held_out_keys[split])[order]]:
            if len(indices) < row_count and claim_row(index):
                indices.append(index)
    used_keys.update(concatenate_keys(held_out_keys.values()).tolist())
    for index in filter(claim_row, order):
        indices = min(selected.values(), key=len)
        if len(indices) == row_count:  # so at least one pair is left to train on
            return selected
        indices.append(index)
    raise UserError(
        f"cannot hold out {row_count * len(splits):,} of {sum(map(len, selected.values())):,} "
        f"distinct {lang} pairs; give a smaller --hold-out, or a --dev corpus"
    )
