"""Raw text to raw text, with runs, checkpoints or an export."""

import functools
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from fairseq_aggmtl.compat.quiet_import import import_fairseq
from fairseq_aggmtl.inference.backend import InferenceBackend
from fairseq_aggmtl.inference.decoder import Decoder
from fairseq_aggmtl.inference.document import DocumentTranslator
from fairseq_aggmtl.inference.exported import ExportBackend
from fairseq_aggmtl.inference.glossary_loader import GlossaryLoader
from fairseq_aggmtl.inference.model_files import find_direction_checkpoint, read_export
from fairseq_aggmtl.inference.pair_scoring import align_lines, score_chunks
from fairseq_aggmtl.inference.shared_backends import BackendCache, run_with_torch
from fairseq_aggmtl.inference.stored_settings import find_stored_settings
from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.multitask.task_set import TaskSet
from fairseq_aggmtl.search.directions import DirectionSelector, OptionNames
from fairseq_aggmtl.search.settings import FAST_SETTINGS, DecodingConfig, StoredSettings
from fairseq_aggmtl.storage.fairseq_encoding import check_raw_text_support, note_undecoded_output
from fairseq_aggmtl.storage.manifest import EXPORT_MANIFEST
from fairseq_aggmtl.storage.run import ModelMetadata, find_checkpoint
from fairseq_aggmtl.storage.stock_project import StockProject
from fairseq_aggmtl.text_processing.glossary import Terms
from fairseq_aggmtl.text_processing.processor import Translation
from fairseq_aggmtl.utils.dependencies import check_installed, report_missing_packages
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.permissions import check_read_permission

_KEYWORD_NAMES = OptionNames("source=", "to=")


class Translator:
    """Make one with ``Translator.load``. Threads may share it, and so may child processes."""

    def __init__(
        self,
        models: Sequence[Path],
        *,
        ja_dict: str | None,
        device: str | None,
        project: StockProject | None = None,
    ) -> None:
        self._ja_dict, self._device, self._project = ja_dict, device, project or StockProject()
        for model in models:
            check_read_permission(model)
        is_export = any((model / EXPORT_MANIFEST).is_file() for model in models)
        if not models or (is_export and len(models) > 1):
            raise UserError("give one export, or one or more runs or checkpoints")
        if device is not None and not re.fullmatch(r"cpu|cuda(:\d+)?", str(device)):
            raise UserError(f"device must be 'cpu' or 'cuda', not {device!r}")
        # Models are loaded on first use, by when the working directory may have changed.
        self._models = models = [model.absolute() for model in models]
        self._export = read_export(models[0], ja_dict) if is_export else None
        self._default_checkpoints = [] if is_export else [find_checkpoint(m, None) for m in models]
        if not is_export:
            check_installed("fairseq", f"{models[0]} is not an export, so it")
        self._backends = BackendCache(uses_torch=not is_export)
        self._stored_settings: dict[Direction, StoredSettings | None] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy loads the models again from their paths."""
        create = functools.partial(
            type(self), ja_dict=self._ja_dict, device=self._device, project=self._project
        )
        return create, (self._models,)

    @classmethod
    def load(
        cls,
        *models: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
        ja_dict: str | None = None,
        device: str | None = None,
        data: str | os.PathLike[str] | None = None,
        tokenizer: str | None = None,
        bpe: str | None = None,
        bpe_codes: str | os.PathLike[str] | None = None,
        sentencepiece_model: str | os.PathLike[str] | None = None,
    ) -> "Translator":
        """Open a run, a checkpoint or an export. Several runs or checkpoints are an ensemble.

        ``device`` is ``"cpu"`` or ``"cuda"``; by default a GPU is used if there is one. The other
        keywords give the fairseq-preprocess directory and the text encoding of a stock checkpoint.
        """
        project = StockProject.from_options(
            data,
            tokenizer=tokenizer,
            bpe=bpe,
            bpe_codes=bpe_codes,
            sentencepiece_model=sentencepiece_model,
        )
        groups = ([each] if isinstance(each, str | os.PathLike) else each for each in models)
        paths = [Path(path) for group in groups for path in group]
        return cls(paths, ja_dict=ja_dict, device=device, project=project)

    def translate(
        self,
        lines: Iterable[str],
        *,
        to: str,
        source: str | None = None,
        style: str | None = None,
        glossary: Terms | None = None,
        **search: Any,
    ) -> list[str]:
        """One line for each line. ``search`` takes ``DecodingConfig``'s fields, like ``beam``.

        Without ``source``, each line's language is recognized. ``glossary`` is the path of a table,
        a mapping or pairs of a source term and a target term, or a ``Glossary``.
        """
        search["nbest"] = 1
        results = self.nbest(lines, to=to, source=source, style=style, glossary=glossary, **search)
        return [translations[0].text for translations in results]

    def nbest(
        self,
        lines: Iterable[str],
        *,
        to: str,
        source: str | None = None,
        style: str | None = None,
        glossary: Terms | None = None,
        **search: Any,
    ) -> list[list[Translation]]:
        """The best translations of each line, best first: ``nbest`` of them, or the whole beam."""
        if isinstance(lines, str):
            raise UserError("translate takes a list of lines; put a single sentence in a list")
        search.setdefault("nbest", search.get("beam") or DecodingConfig.beam)
        config = DecodingConfig.from_options(search)
        selector = DirectionSelector(self.metadata, source, to, _KEYWORD_NAMES)
        loader = None if glossary is None else GlossaryLoader(glossary)
        document = DocumentTranslator(self.get_decoder, selector, config, style, loader)
        with report_missing_packages("this translation"):
            return document.translate_lines(list(lines))

    def score_pairs(
        self,
        sources: Iterable[str],
        targets: Iterable[str],
        *,
        to: str,
        source: str | None = None,
        style: str | None = None,
    ) -> list[float]:
        """Each target's mean token log probability given its source, with the end of sentence."""
        if isinstance(sources, str) or isinstance(targets, str):
            raise UserError("score_pairs takes two lists of lines; put a single sentence in a list")
        selector = DirectionSelector(self.metadata, source, to, _KEYWORD_NAMES)
        pairs = align_lines(sources, targets, ("sources", "targets"))
        with report_missing_packages("this scoring"):
            chunks = score_chunks(self.get_decoder, selector, pairs, style)
            return [score for scores in chunks for score in scores]

    @functools.cached_property
    def metadata(self) -> ModelMetadata:
        """The tokenizer and tasks of the first model."""
        if self._export:
            return self._project.complete_metadata(self._export.metadata, self._ja_dict)
        return run_with_torch(self._load_checkpoint_metadata)

    def find_model_files(self, source: str, target: str) -> tuple[Path, ...]:
        """The checkpoints, or the export directory, that translate ``source`` into ``target``."""
        direction = self._resolve_direction(source, target)
        if self._export:
            return (self._export.path,)
        task_set = TaskSet.from_metadata(self.metadata)
        return tuple(find_direction_checkpoint(each, direction, task_set) for each in self._models)

    def get_decoder(self, source: str, target: str) -> Decoder:
        """Searches lists of ids. The models are loaded on first use."""
        direction = self._resolve_direction(source, target)
        if self._export:
            paths: tuple[Path, ...] = (self._export.get_model_directory(direction),)
        else:
            paths = self.find_model_files(*direction)
        backend = self._backends.get_backend(
            paths, functools.partial(self._load_backend, paths, direction)
        )
        return Decoder(
            backend,
            direction,
            resolve_config=functools.partial(self.resolve_config, direction),
            get_reverse_decoder=functools.partial(self._get_reverse_decoder, direction),
        )

    def resolve_config(self, direction: Direction, config: DecodingConfig) -> DecodingConfig:
        """``config`` with the model's stored settings in the fields that the user did not set."""
        if not config.unset_fields:
            return config
        if config.fast:
            return config.apply_stored_settings(FAST_SETTINGS)
        if direction not in self._stored_settings:
            files = self.find_model_files(*direction)
            self._stored_settings[direction] = find_stored_settings(self._models, files, direction)
        return config.apply_stored_settings(self._stored_settings[direction])

    def _get_reverse_decoder(self, direction: Direction) -> Decoder:
        source, target = direction
        if (target, source) not in TaskSet.from_metadata(self.metadata).translation_directions:
            raise UserError(
                f"--reverse-weight needs the reverse direction, but the model was not trained to "
                f"go from {target} to {source}; remove it"
            )
        return self.get_decoder(target, source)

    def _load_checkpoint_metadata(self) -> ModelMetadata:
        import_fairseq()  # only now, so that an export starts without torch
        from fairseq_aggmtl.inference.checkpoints import load_metadata

        return load_metadata(self._default_checkpoints[0], self._ja_dict, self._project)

    def _resolve_direction(self, source: str, target: str) -> Direction:
        return DirectionSelector(self.metadata, source, target, _KEYWORD_NAMES).directions[0]

    def _load_backend(self, paths: tuple[Path, ...], direction: Direction) -> InferenceBackend:
        backend: InferenceBackend
        if self._export:
            backend = ExportBackend(paths[0], self.metadata, self._device)
        else:
            from fairseq_aggmtl.inference.checkpoints import CheckpointBackend

            backend = CheckpointBackend(paths, self._ja_dict, self._device, self._project)
        tokenizer = backend.members[0].tokenizer
        check_raw_text_support(tokenizer, self._models[0], direction.source)
        note_undecoded_output(tokenizer)
        return backend
