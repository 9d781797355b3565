"""Decodes with our search where it can, and with fairseq's generator otherwise."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fairseq_aggmtl.models.stack import find_unsupported_feature
from fairseq_aggmtl.models.target_vocabulary import TargetVocabulary
from fairseq_aggmtl.models.transformer import AggTransformer
from fairseq_aggmtl.search.beam import find_repeating_tokens, search_batch
from fairseq_aggmtl.search.candidates import OutputLayer
from fairseq_aggmtl.search.repetition import LoopCheck
from fairseq_aggmtl.search.settings import (
    DecodingConfig,
    Hypothesis,
    get_max_output_tokens,
    list_banned_ids,
    list_max_lengths,
)
from fairseq_aggmtl.search.shortlist import Shortlist
from fairseq_aggmtl.storage.streams import RaggedArray
from fairseq_aggmtl.tokenization.tokenizer import EOS, PAD, Tokenizer
from fairseq_aggmtl.transforms.ragged import prepend_ids
from fairseq_aggmtl.utils.errors import UserError

_NO_HYPOTHESIS = (
    "no hypothesis satisfies the search flags within the length limit; raise --max-len-b, "
    "or relax --min-len, --temperature, --no-repeat-ngram-size or the constraints"
)


class Generator:
    eos = EOS

    def __init__(
        self,
        models: Sequence[Any],
        tags: Sequence[Sequence[int]],
        tokenizer: Tokenizer,
        stream: str,
        config: DecodingConfig,
        build_stock: Callable[[], Any],
        *,
        stock_only: bool = False,
    ) -> None:
        """``tags`` has each model's ids. ``build_stock`` creates fairseq's equivalent."""
        self._models, self._tags, self._tokenizer = models, tags, tokenizer
        self._stream, self._config, self._build_stock = stream, config, build_stock
        self._device = next(models[0].parameters()).device
        self._positions = min(model.max_decoder_positions() for model in models)
        list_max_lengths([], config, self._positions)  # reports --min-len before any input is read
        self._vocabularies = [TargetVocabulary.from_model(model, stream) for model in models]
        if any(each != tags[0] for each in tags):  # only our search, with one vocabulary, can do it
            shared_ids = set.intersection(*(set(each.list_ids()) for each in self._vocabularies))
            shared = TargetVocabulary(sorted(shared_ids), self._dictionary_size).to(self._device)
            self._vocabularies = [shared] * len(models)
        self.is_fast = (
            not stock_only
            and all(map(self._vocabularies[0].has_same_ids, self._vocabularies))
            and not any(map(find_unsupported_feature, models))
        )
        if not self.is_fast and any(each != tags[0] for each in tags):
            raise UserError("these models take different tags, which this search cannot combine")
        self._banned_ids = [
            *list_banned_ids(tokenizer, config),
            *range(len(tokenizer.symbols), self._dictionary_size),
        ]
        self.set_shortlist(None)

    def set_shortlist(self, shortlist: Shortlist | None) -> None:
        """fairseq's generator ignores it."""
        arguments = (self._models, self._vocabularies[0], self._banned_ids, self._config, shortlist)
        self._get_output = functools.cache(functools.partial(OutputLayer, *arguments))

    def search(
        self,
        source: Tensor,
        max_lengths: Sequence[int] | None = None,
        has_loop: LoopCheck | None = None,
    ) -> list[list[Hypothesis]]:
        """``source`` is [sentences, length], untagged and padded on the left.

        ``has_loop`` is that of ``search_batch``. fairseq's generator ignores it.
        """
        if self.is_fast:
            source = source.cpu()
            padded = source.numpy()
            rows = RaggedArray(padded[padded != PAD], (padded != PAD).sum(1))
            tagged = [prepend_ids(rows, tags) for tags in self._tags]
            limits = self._get_max_lengths(source, max_lengths).numpy()
            output = self._get_output().bind_sources(rows)
            results = search_batch(self._models, tagged, limits, output, self._config, has_loop)
            if not all(results):
                raise UserError(_NO_HYPOTHESIS)
            return results
        return [
            [
                Hypothesis(
                    each["tokens"][:-1].tolist(),
                    float(each["score"]),
                    each["positional_scores"].tolist(),
                )
                for each in hypotheses[: self._config.nbest]
            ]
            for hypotheses in self._generate_with_stock(
                {"net_input": {"src_tokens": source.to(self._device)}}, max_lengths
            )
        ]

    def generate(
        self, models: Any, sample: dict[str, Any], **options: Any
    ) -> list[list[dict[str, Any]]]:
        """fairseq's interface."""
        if not self.is_fast:
            return self._generate_with_stock(sample, **options)
        return [
            [
                {
                    "tokens": torch.from_numpy(np.array([*each.ids, EOS])),
                    "score": each.score,
                    "positional_scores": torch.from_numpy(np.array(each.token_scores, np.float32)),
                    "alignment": None,
                }
                for each in hypotheses
            ]
            for hypotheses in self.search(sample["net_input"]["src_tokens"])
        ]

    @property
    def _dictionary_size(self) -> int:
        return len(self._models[0].decoder.dictionary)

    def _get_max_lengths(self, source: Tensor, max_lengths: Sequence[int] | None) -> Tensor:
        if max_lengths is None:
            lengths = ((source != PAD).sum(1) - 1).tolist()
            max_lengths = list_max_lengths(lengths, self._config, self._positions)
        return source.new_tensor(max_lengths)

    def _check_forced_tokens(self, ids: Tensor, flag: str) -> None:
        allowed = {
            index for each in self._vocabularies for index in each.list_ids(self._banned_ids)
        }
        if invalid_ids := set(ids.tolist()) - allowed:
            raise UserError(
                f"{flag} requires {self._tokenizer.symbols[min(invalid_ids)]!r}, which is not in "
                f"the model's target vocabulary for {self._stream}"
            )

    @functools.cached_property
    def _stock(self) -> Any:
        """fairseq's generator, with the banned ids and a length limit for each sentence."""
        generator = self._build_stock()
        if not hasattr(generator, "search"):  # --score-reference
            return generator
        generator.repeat_ngram_blocker = None
        step, set_lengths = generator.search.step, generator.search.set_src_lengths
        if hasattr(generator.search, "sampling_topk"):
            generator.search.sampling_topk = min(
                generator.search.sampling_topk, self._dictionary_size
            )

        def run_restricted_step(
            step_index: int,
            lprobs: Tensor,
            scores: Tensor,
            tokens: Tensor,
            sentence_indices: Tensor,
        ) -> Any:
            lprobs[:, :, self._banned_ids] = -torch.inf
            # fairseq's own --no-repeat-ngram-size compares with padding, and so bans nothing.
            repeating = find_repeating_tokens(tokens[:, 1:], self._config.no_repeat_ngram_size)
            if repeating is not None:
                lprobs.scatter_(2, repeating.view(*lprobs.shape[:2], -1), -torch.inf)
            must_end = self._stock_max_lengths[sentence_indices.to(lprobs.device)] <= step_index
            lprobs[must_end, :, :EOS] = lprobs[must_end, :, EOS + 1 :] = -torch.inf
            return step(step_index, lprobs, scores, tokens, sentence_indices)

        generator.search.step = run_restricted_step
        if prepare := getattr(generator, "_prepare_batch_for_alignment", None):

            def prepare_full_beams(sample: Any, results: list[list[Any]]) -> Any:
                """fairseq aligns exactly ``beam`` hypotheses, but fewer may have finished."""
                for hypotheses in results:
                    hypotheses += hypotheses[-1:] * (generator.beam_size - len(hypotheses))
                return prepare(sample, results)

            generator._prepare_batch_for_alignment = prepare_full_beams
        # --match-source-len must not count the tags.
        generator.search.set_src_lengths = lambda lengths: set_lengths(lengths - len(self._tags[0]))
        return generator

    @torch.no_grad()
    def _generate_with_stock(
        self, sample: dict[str, Any], max_lengths: Sequence[int] | None = None, **options: Any
    ) -> list[list[dict[str, Any]]]:
        source, tags = sample["net_input"]["src_tokens"], self._tags[0]
        for model in self._models:
            if isinstance(model, AggTransformer):
                model.restrict_output(self._stream, compact=False)
        self._stock_max_lengths = self._get_max_lengths(source, max_lengths)
        if getattr(self._stock, "match_source_len", False):
            self._stock_max_lengths = (source != PAD).sum(1)
        if (prefixes := options.get("prefix_tokens")) is not None:
            self._check_forced_tokens(prefixes[prefixes != PAD], "--prefix-size")
        if (constraints := options.get("constraints")) is not None:
            # A row is the number of constraints, then their tokens, each constraint followed by 0.
            is_token = constraints[:, 1:] != 0
            self._check_forced_tokens(constraints[:, 1:][is_token], "--constraints")
            self._stock_max_lengths = self._stock_max_lengths.maximum(is_token.sum(1))
            if self._stock_max_lengths.max() > (
                max_length := get_max_output_tokens(self._positions)
            ):
                raise UserError(
                    f"--constraints has {int(self._stock_max_lengths.max()):,} tokens in one line, "
                    f"over the model's limit of {max_length:,}"
                )
        self._stock.max_len_a, self._stock.max_len_b = 0, int(self._stock_max_lengths.max())
        tagged = _prepend_tags(source, tags)
        inputs = {
            **sample["net_input"],
            "src_tokens": tagged,
            "src_lengths": (tagged != PAD).sum(1),
        }
        sentence_indices = torch.arange(len(source), device=source.device)
        try:
            results = self._stock.generate(
                self._models, {**sample, "id": sentence_indices, "net_input": inputs}, **options
            )
        except AssertionError as error:
            if not re.fullmatch(r"\d+ < \d+", str(error)):  # fairseq's `step < max_len`
                raise
            raise UserError(_NO_HYPOTHESIS) from error
        if not all(results):
            raise UserError(_NO_HYPOTHESIS)
        results = [list({id(each): each for each in padded}.values()) for padded in results]
        for each in (each for hypotheses in results for each in hypotheses):
            each["alignment"] = _remove_tag_positions(each["alignment"], len(tags))
        return results


def _prepend_tags(source: Tensor, tags: Sequence[int]) -> Tensor:
    tagged = torch.nn.functional.pad(source, (len(tags), 0), value=PAD)
    tag_indices = (source == PAD).sum(1, keepdim=True) + torch.arange(
        len(tags), device=source.device
    )
    return tagged.scatter_(1, tag_indices, source.new_tensor(tags).expand_as(tag_indices))


def _remove_tag_positions(alignment: Any, tag_count: int) -> Any:
    """Numbers the source positions as the ``S-`` line does."""
    if not isinstance(alignment, list):
        return alignment
    if all(isinstance(link, tuple) for link in alignment):
        return [(source - tag_count, target) for source, target in alignment if source >= tag_count]
    return [weights[tag_count:] for weights in alignment]
