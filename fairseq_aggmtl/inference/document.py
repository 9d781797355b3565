"""Translates the lines of one input, which may arrive in chunks and mix languages."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

from fairseq_aggmtl.inference.glossary_loader import GlossaryLoader
from fairseq_aggmtl.languages.registry import is_language
from fairseq_aggmtl.languages.scripts import has_letter
from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.search.directions import DirectionSelector
from fairseq_aggmtl.search.settings import RANGES, DecodingConfig
from fairseq_aggmtl.text_processing.glossary import Glossary
from fairseq_aggmtl.text_processing.masking import SpanTable
from fairseq_aggmtl.text_processing.opaque import scan_opaque_spans
from fairseq_aggmtl.text_processing.processor import Translation
from fairseq_aggmtl.text_processing.subtitles import SubtitleScanner
from fairseq_aggmtl.tokenization.tokenizer import Tokenizer
from fairseq_aggmtl.utils.errors import UserError


class LineTranslator(Protocol):
    """The part of ``Decoder`` that a document uses."""

    tokenizer: Tokenizer

    def translate(
        self,
        lines: Sequence[str],
        config: DecodingConfig,
        style: str | None,
        glossary: Glossary | None,
    ) -> list[list[Translation]]: ...


class DocumentTranslator:
    """Has the state of one input, so it is not shared between threads."""

    def __init__(
        self,
        get_decoder: Callable[[str, str], LineTranslator],
        selector: DirectionSelector,
        config: DecodingConfig,
        style: str | None = None,
        glossary_loader: GlossaryLoader | None = None,
    ) -> None:
        self._get_decoder, self._selector = get_decoder, selector
        self._config, self._style, self._glossary_loader = config, style, glossary_loader
        self._subtitles = SubtitleScanner()
        self._glossaries: dict[Direction, Glossary | None] = {}
        self._last_direction = selector.directions[0]
        if glossary_loader and not config.text_processing:
            raise UserError(
                "a glossary needs text processing, which this translation does not use; "
                "remove the glossary, or else --no-text-processing (text_processing=False)"
            )
        if glossary_loader and not is_language(self._last_direction.target):
            raise UserError("a glossary does not apply to stems or a task's output; remove it")

    def translate_lines(self, lines: Sequence[str]) -> list[list[Translation]]:
        """The translations of the next lines, best first. With none, it validates the settings."""
        results = [[Translation(line, 0.0)] for line in lines]
        texts = {
            index: scan_opaque_spans(line) if self._config.text_processing else line
            for index, line in enumerate(lines)
            if not (self._config.text_processing and self._subtitles.is_structure(line))
        }
        directions = self._select_directions(list(texts.values()))
        for direction in dict.fromkeys(directions or [self._last_direction]):
            indices = [i for i, each in zip(texts, directions, strict=True) if each == direction]
            outputs = self._translate_in_direction([texts[i] for i in indices], direction)
            for index, translations in zip(indices, outputs, strict=True):
                results[index] = translations
        if lines:  # or else equal chunks would draw equal samples
            seed = (self._config.seed + 1) % int(RANGES["seed"].maximum)
            self._config = replace(self._config, seed=seed)
        return results

    def _select_directions(self, lines: list[str]) -> list[Direction]:
        """A line without words has no language, and goes along with the other lines."""
        if len(self._selector.directions) == 1 or not self._config.text_processing:
            return self._selector.select_directions(lines)
        masked = (
            SpanTable().mask_spans(line, scan_opaque_spans(line).opaque_spans) for line in lines
        )
        texts = {index: text for index, text in enumerate(masked) if has_letter(text)}
        directions = self._selector.select_directions(list(texts.values())) if texts else []
        self._last_direction = directions[-1] if directions else self._last_direction
        by_index = dict(zip(texts, directions, strict=True))
        return [by_index.get(index, self._last_direction) for index in range(len(lines))]

    def _translate_in_direction(
        self, lines: list[str], direction: Direction
    ) -> list[list[Translation]]:
        decoder = self._get_decoder(*direction)
        # Among several sources, a glossary may lack those that the input does not have.
        is_used = len(self._selector.directions) == 1 or any(map(has_letter, lines))
        if self._glossary_loader and is_used and direction not in self._glossaries:
            source, target = map(decoder.tokenizer.pre_tokenizer.get_language, direction)
            glossary = self._glossary_loader.load_glossary((source.code, target.code))
            self._glossaries[direction] = glossary
        return decoder.translate(lines, self._config, self._style, self._glossaries.get(direction))
