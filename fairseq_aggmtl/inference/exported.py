"""Decoding with an export, through CTranslate2 and without torch."""

import functools
import heapq
import json
import mmap
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fairseq_aggmtl.inference.backend import PairBatch, Parallelism, SourceBatch
from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.search.settings import DecodingConfig, Hypothesis, list_banned_ids
from fairseq_aggmtl.storage.run import ModelMetadata
from fairseq_aggmtl.tokenization.tokenizer import SPECIAL_SYMBOLS, UNK
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.progress import print_note
from fairseq_aggmtl.utils.workers import count_available_cores

VOCABULARY_MAP = "vmap.txt"  # CTranslate2 looks for this name
_BATCH_TOKENS = {"cpu": 1200, "cuda": 40_000}


def import_ctranslate2() -> Any:
    try:
        import ctranslate2
    except ImportError:
        raise UserError("exports need CTranslate2; run: pip install ctranslate2") from None
    return ctranslate2


def _read_position_count(directory: Path, stack: str) -> int:
    """The rows of the position table of ``stack``, which CTranslate2's API does not report."""
    # In model.bin, a variable is its name, a NUL, one byte for its rank, and 32-bit dimensions.
    header = b"/position_encodings/encodings\0\2"
    with (
        (directory / "model.bin").open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        # Equal tables are stored once, under the name of either stack.
        offset = data.find(header, max(data.find(stack.encode() + header), 0))
        if offset < 0:
            raise UserError(f"{directory} has no {stack} position table; export it again")
        return struct.unpack_from("<I", data, offset + len(header))[0]


def _load_model(directory: Path, device: str | None) -> Any:
    """Without a ``device``, a GPU is used only if CTranslate2 can translate on it."""
    ctranslate2 = import_ctranslate2()
    load = functools.partial(
        ctranslate2.Translator,
        str(directory),
        inter_threads=count_available_cores(),
        intra_threads=1,
        max_queued_batches=-1,
    )
    if device == "cuda" or (not device and ctranslate2.get_cuda_device_count()):
        try:
            model = load("cuda")
            # It loads cuBLAS only now, and needs a version that torch may not have installed.
            model.translate_batch([[SPECIAL_SYMBOLS[UNK]]], max_decoding_length=1)
            return model
        except (RuntimeError, ValueError) as error:
            reason = f"CTranslate2 cannot run {directory} on a GPU ({error})"
            if device:
                raise UserError(f"{reason}; use --device cpu") from None
            print_note(f"{reason}; using the CPU")
    return load("cpu")


class ExportBackend:
    has_per_sentence_limits = False

    def __init__(self, directory: Path, metadata: ModelMetadata, device: str | None) -> None:
        """``directory`` holds one CTranslate2 model of an export."""
        try:
            self._model = _load_model(directory, device)
        except (RuntimeError, ValueError) as error:
            raise UserError(f"{directory} cannot be loaded ({error}); export it again") from None
        self.members: Sequence[ModelMetadata] = [metadata]
        self.positions = (
            _read_position_count(directory, "encoder"),
            _read_position_count(directory, "decoder"),
        )
        self.batch_tokens = _BATCH_TOKENS[self._model.device]
        self.parallelism: Parallelism = "threads" if self._model.device == "cpu" else None
        self._has_map = (directory / VOCABULARY_MAP).exists()
        # These include the tags, whose spelling differs between formats.
        self._symbols = json.loads((directory / "source_vocabulary.json").read_bytes())
        self._ids = {symbol: index for index, symbol in enumerate(metadata.tokenizer.symbols)}

    def check_config(self, config: DecodingConfig) -> None:
        if config.samples:  # CTranslate2's threads would draw differently on every run
            raise UserError("sampling needs a run or a checkpoint, not an export")
        if config.stopping_rule == "exact":
            raise UserError("--stopping-rule exact needs a run or a checkpoint, not an export")
        for name in ("temperature", "unk_penalty"):  # CTranslate2's beam search ignores them
            if (value := getattr(config, name)) != getattr(DecodingConfig, name):
                raise UserError(f"{name} {value} needs a run or a checkpoint, not an export")

    def search_batches(
        self,
        batches: Sequence[SourceBatch],
        tags: Sequence[Sequence[int]],
        direction: Direction,
        config: DecodingConfig,
    ) -> list[list[list[Hypothesis]]]:
        options = self._build_options(config)
        # The longest batches start first, so that the threads finish together.
        pending = [self._submit_batch(batch, tags[0], options) for batch in reversed(batches)]
        return [
            [self._read_hypotheses(each.result(), batch.max_lengths[0], config) for each in futures]
            for batch, futures in zip(batches, reversed(pending), strict=True)
        ]

    def score_batches(
        self, batches: Sequence[PairBatch], tags: Sequence[Sequence[int]], direction: Direction
    ) -> list[list[float]]:
        pending = [
            self._model.score_batch(
                [self._get_symbols(*tags[0], *source) for source in batch.sources],
                [self._get_symbols(*target) for target in batch.targets],
                max_input_length=0,
                asynchronous=True,
            )
            for batch in batches
        ]
        return [[sum(each.result().log_probs) for each in futures] for futures in pending]

    def _get_symbols(self, *ids: int) -> list[str]:
        return [self._symbols[index] for index in ids]

    def _build_options(self, config: DecodingConfig) -> dict[str, Any]:
        """With a length penalty, CTranslate2 stops by fairseq's rule.

        Without one, it stops once the top of the beam and ``num_hypotheses`` in all have finished.
        That replaces the lookahead rule, and ``_read_hypotheses`` then applies the penalty.
        """
        is_fairseq = config.stopping_rule == "fairseq"
        banned_ids = list_banned_ids(self.members[0].tokenizer, config)
        # The map selects for a whole batch, so a translation then depends on its neighbors.
        # CTranslate2 bans by unmapped id, which is right only for the special symbols.
        uses_map = self._has_map and config.approximate and config.fast
        if uses_map:  # it gives placeholders only to sources with one
            banned_ids = [index for index in banned_ids if index <= UNK]
        return {
            "beam_size": config.beam,
            "num_hypotheses": config.nbest if is_fairseq else config.beam,
            "length_penalty": config.length_penalty if is_fairseq else 0,
            "max_input_length": 0,  # by default it truncates long input without an error
            "min_decoding_length": config.min_len,
            "no_repeat_ngram_size": config.no_repeat_ngram_size or 0,
            "suppress_sequences": [[self._symbols[index]] for index in banned_ids],
            "use_vmap": uses_map,
            "return_scores": True,
        }

    def _submit_batch(
        self, batch: SourceBatch, tags: Sequence[int], options: Mapping[str, Any]
    ) -> Any:
        return self._model.translate_batch(
            [self._get_symbols(*tags, *source) for source in batch.sources],
            asynchronous=True,
            max_decoding_length=min(batch.max_lengths[0] + 1, self.positions[1] - 1),
            **options,
        )

    def _read_hypotheses(
        self, result: Any, max_length: int, config: DecodingConfig
    ) -> list[Hypothesis]:
        penalty = 0 if config.stopping_rule == "fairseq" else config.length_penalty
        scored = [
            (score / (min(len(subwords), max_length) + 1) ** penalty, subwords)
            for subwords, score in zip(result.hypotheses, result.scores, strict=True)
        ]
        return [
            Hypothesis([self._ids[subword] for subword in subwords[:max_length]], score, [])
            for score, subwords in heapq.nlargest(config.nbest, scored)
        ]
