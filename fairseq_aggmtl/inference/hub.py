"""fairseq's ``from_pretrained`` for a run: raw text in and out, with no data directory."""

import copy
import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
from fairseq.dataclass.configs import GenerationConfig
from fairseq.hub_utils import GeneratorHubInterface
from omegaconf import OmegaConf
from torch import Tensor

from fairseq_aggmtl.inference.checkpoints import Ensemble, load_ensemble, load_metadata
from fairseq_aggmtl.inference.document import DocumentTranslator
from fairseq_aggmtl.inference.fairseq_backend import DEFAULT_MAX_TOKENS, FairseqBackend
from fairseq_aggmtl.inference.glossary_loader import GlossaryLoader
from fairseq_aggmtl.inference.model_files import find_direction_checkpoint
from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.multitask.task_set import TaskSet
from fairseq_aggmtl.search.directions import DirectionSelector, OptionNames
from fairseq_aggmtl.search.settings import DecodingConfig
from fairseq_aggmtl.storage.run import find_checkpoint
from fairseq_aggmtl.tasks.generation_flags import resolve_max_length
from fairseq_aggmtl.text_processing.glossary import Terms
from fairseq_aggmtl.text_processing.processor import Translation
from fairseq_aggmtl.tokenization.tokenizer import EOS
from fairseq_aggmtl.utils.errors import UserError

_KEYWORD_NAMES = OptionNames("source_lang=", "target_lang=")
_GENERATION_OPTIONS = {field.name for field in fields(GenerationConfig)}
_TOKEN_LEVEL_OPTIONS = {"inference_step_args", "prefix_allowed_tokens_fn"}
_CALL_OPTIONS = {"skip_invalid_size_inputs", *_TOKEN_LEVEL_OPTIONS}
_BATCH_OPTIONS = {"max_tokens": DEFAULT_MAX_TOKENS, "batch_size": None}


def load_pretrained(
    model_name_or_path: str | os.PathLike[str],
    checkpoint_file: str | None = None,
    data_name_or_path: str = ".",
    *,
    source_lang: str | None = None,
    target_lang: str | None = None,
    ja_dict: str | None = None,
    generation_args: dict[str, Any] | None = None,
    text_processing: bool = True,
    **overrides: Any,
) -> "HubInterface":
    """Takes the arguments of ``from_pretrained``. ``data_name_or_path`` is not needed or read."""
    model = Path(model_name_or_path)
    if checkpoint_file:
        paths = [find_checkpoint(model / name, None) for name in checkpoint_file.split(os.pathsep)]
    else:
        paths = [_find_default_checkpoint(model, source_lang, target_lang)]
    options = {name: overrides.pop(name) for name in _GENERATION_OPTIONS & overrides.keys()}
    ensemble = load_ensemble(paths, ja_dict, {**_BATCH_OPTIONS, "style": None, **overrides})
    options |= generation_args or {}
    text_processing = text_processing and not overrides.get("no_text_processing")
    return HubInterface(ensemble, source_lang, target_lang, options, text_processing)


def _find_default_checkpoint(model: Path, source: str | None, target: str | None) -> Path:
    """The best one for the direction, if the languages determine it, or else the best overall."""
    default = find_checkpoint(model, None)
    metadata = load_metadata(default)
    direction, *others = DirectionSelector(metadata, source, target, _KEYWORD_NAMES).directions
    if others:
        return default
    return find_direction_checkpoint(model, direction, TaskSet.from_metadata(metadata))


class HubInterface(GeneratorHubInterface):
    """``encode`` selects the direction that the next ``generate`` and ``decode`` use."""

    def __init__(
        self,
        ensemble: Ensemble,
        source_lang: str | None,
        target_lang: str | None,
        generation_options: dict[str, Any],
        text_processing: bool,
    ) -> None:
        cfg = copy.deepcopy(ensemble.cfg)
        cfg.tokenizer = cfg.bpe = None  # the task's text encoding applies them
        cfg.generation = OmegaConf.structured(GenerationConfig)
        super().__init__(cfg, ensemble.task, ensemble.models)
        self._languages = source_lang, target_lang
        self._default_beam = generation_options.pop("beam", GenerationConfig.beam)
        self._generation_options, self._text_processing = generation_options, text_processing
        self.task.direction = self._create_selector().directions[0]
        if reason := self.task.text_encoding.find_raw_text_obstacle(self.task.direction.source):
            raise UserError(f"from_pretrained cannot translate raw text, as {reason}")

    def translate(
        self, sentences: Any, beam: int | None = None, verbose: bool = False, **kwargs: Any
    ) -> Any:
        return self.sample(sentences, beam or self._default_beam, verbose, **kwargs)

    def sample(
        self,
        sentences: Any,
        beam: int = 1,
        verbose: bool = False,
        *,
        source_lang: str | None = None,
        target_lang: str | None = None,
        glossary: Terms | None = None,
        text_processing: bool | None = None,
        **kwargs: Any,
    ) -> Any:
        """``translate`` calls this. One string gives a string, and a list gives a list."""
        lines = [sentences] if isinstance(sentences, str) else list(sentences)
        selector = self._create_selector(source_lang, target_lang)
        loader = None if glossary is None else GlossaryLoader(glossary)
        options = self._resolve_options({"nbest": 1, **kwargs})
        flags = GenerationConfig(
            beam=beam, **{key: options[key] for key in options.keys() - _CALL_OPTIONS}
        )
        if (
            (self._text_processing if text_processing is None else text_processing)
            and self.task.text_encoding.supports_text_processing(flags)
            and not any(map(options.get, _TOKEN_LEVEL_OPTIONS))
        ):
            limits = self.cfg.dataset.max_tokens, self.cfg.dataset.batch_size
            backend = FairseqBackend(self.task, self.models, flags, *limits)
            document = backend.create_document(selector, loader)
        else:
            generate = functools.partial(self.generate, beam=beam, verbose=verbose, **options)
            document = DocumentTranslator(
                lambda source, target: _StockDecoder(self, Direction(source, target), generate),
                selector,
                DecodingConfig(text_processing=False),
                glossary_loader=loader,
            )
        texts = [translations[0].text for translations in document.translate_lines(lines)]
        return texts[0] if isinstance(sentences, str) else texts

    def generate(
        self,
        tokenized_sentences: Any,
        beam: int | None = None,
        verbose: bool = False,
        **kwargs: Any,
    ) -> Any:
        beam = beam or self._default_beam
        options = {"nbest": beam} | self._resolve_options(kwargs)
        if not len(tokenized_sentences):
            return []
        self.task.input_line_count = 0
        return super().generate(tokenized_sentences, beam, verbose, **options)

    def encode(self, sentence: str) -> Tensor:
        (self.task.direction,) = self._create_selector().select_directions([sentence])
        return self.encode_line(sentence)

    def decode(self, tokens: Tensor) -> str:
        return self.task.text_encoding.decode_ids(tokens.tolist(), self.task.direction.target)

    def score(self, sentences: Sequence[str], *args: Any, **kwargs: Any) -> Any:
        raise UserError("score is for language models; use fairseq-generate --score-reference")

    def _resolve_options(self, call_options: dict[str, Any]) -> dict[str, Any]:
        options = self._generation_options | call_options
        if unknown := options.keys() - _GENERATION_OPTIONS - _CALL_OPTIONS:
            raise UserError(f"{min(unknown)!r} is not a generation option of fairseq, like lenpen")
        return options | resolve_max_length(options.get("max_len_a"), options.get("max_len_b"))

    def encode_line(self, line: str) -> Tensor:
        ids = self.task.text_encoding.encode_line(line, self.task.direction.source)
        return torch.tensor([*ids, EOS])

    def _create_selector(
        self, source: str | None = None, target: str | None = None
    ) -> DirectionSelector:
        """A call that gives either language replaces both of those given at loading."""
        source, target = (source, target) if source or target else self._languages
        return DirectionSelector(self.task.members[0], source, target, _KEYWORD_NAMES)


class _StockDecoder:
    """Translates each line as it is, through fairseq's ``generate``."""

    def __init__(
        self, hub: HubInterface, direction: Direction, generate: Callable[..., Any]
    ) -> None:
        self._hub, self._direction, self._generate = hub, direction, generate
        self.tokenizer = hub.task.tokenizer

    def translate(self, lines: Sequence[str], *args: Any, **kwargs: Any) -> list[list[Translation]]:
        self._hub.task.direction = self._direction
        sources = {i: self._hub.encode_line(line) for i, line in enumerate(lines) if line.strip()}
        results = [[Translation("", 0.0)] for _ in lines]
        for index, (best, *_) in zip(sources, self._generate(list(sources.values())), strict=True):
            results[index] = [Translation(self._hub.decode(best["tokens"]), float(best["score"]))]
        return results
