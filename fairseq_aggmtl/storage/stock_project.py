"""The data directory and text flags with which a command completes the models that it loads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fairseq_aggmtl.storage.data import DataDirectory
from fairseq_aggmtl.storage.encoding_flags import EncodingFlags
from fairseq_aggmtl.storage.fairseq_data import (
    align_with_model,
    is_fairseq_directory,
    read_fairseq_directory,
    split_shards,
)
from fairseq_aggmtl.storage.fairseq_encoding import apply_encoding_flags, find_raw_text_error
from fairseq_aggmtl.storage.run import ModelMetadata
from fairseq_aggmtl.storage.stock_model import StockModel, get_stock_model
from fairseq_aggmtl.utils.errors import UserError

Model = ModelMetadata | StockModel


def describe_model(task_state: Mapping[str, Any], ja_dict: str | None = None) -> Model:
    return get_stock_model(task_state) or ModelMetadata.from_state(task_state, ja_dict=ja_dict)


def adapt_directory(
    data: DataDirectory, model: Model, flags: EncodingFlags, *, may_extend: bool = False
) -> DataDirectory:
    """``data`` in the ids of ``model``, which also gives any missing text encoding."""
    if isinstance(model, ModelMetadata):
        data = align_with_model(data, model.tokenizer, may_extend=may_extend)
    elif find_raw_text_error(data.tokenizer):
        flags = model.complete_flags(flags)
    return replace(data, tokenizer=apply_encoding_flags(data, flags))


@dataclass(frozen=True)
class StockProject:
    data: Path | None = None
    flags: EncodingFlags = EncodingFlags()
    _directories: dict[Path, DataDirectory] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def from_options(cls, data: Any = None, **flags: Any) -> "StockProject":
        """Paths become absolute, since models are loaded on first use."""
        for name in ("bpe_codes", "sentencepiece_model"):
            flags[name] = flags.get(name) and str(Path(flags[name]).absolute())
        project = cls(data and split_shards(Path(data))[0].absolute(), EncodingFlags(**flags))
        if project.data and not project.data.is_dir():
            raise UserError(f"--data {data} is not a directory; check the path")
        project.flags.check_model_paths()
        return project

    def __reduce__(self) -> tuple[Any, ...]:
        return StockProject, (self.data, self.flags)

    def open_directory(self, models: Sequence[Model], ja_dict: str | None) -> DataDirectory:
        """The dictionary and text encoding of an ensemble, with corpora only if they are needed."""
        stock = next((each for each in models if isinstance(each, StockModel)), None)
        own = next((each for each in models if isinstance(each, ModelMetadata)), None)
        given = self.data if self.data and is_fairseq_directory(self.data) else None
        if stock:
            if not (path := given or stock.find_data_directory()):
                raise UserError(
                    f"{stock.path} was trained with --task translation, and has no dictionary; "
                    "give its fairseq-preprocess directory with --data"
                )
            data = self._read_directory(path, stock, ja_dict)
            return adapt_directory(data, own, self.flags) if own else data
        assert own
        data = DataDirectory(Path(own.location), own.tokenizer, {})
        if given and not find_raw_text_error(own.tokenizer):
            return data  # in `aggmtl augment`, the flags may describe only the directory
        if given:
            own.check_dictionary(
                (data := self._read_directory(given, own, ja_dict)).tokenizer, given
            )
            return data
        return adapt_directory(data, own, self.flags) if self.flags != EncodingFlags() else data

    def complete_metadata(self, model: Model, ja_dict: str | None) -> ModelMetadata:
        data = self.open_directory([model], ja_dict)
        if isinstance(model, StockModel):
            return model.build_metadata(data)
        return replace(model, tokenizer=data.tokenizer)

    def _read_directory(self, path: Path, model: Model, ja_dict: str | None) -> DataDirectory:
        if path not in self._directories:
            data = read_fairseq_directory(path, ja_dict=ja_dict)
            self._directories[path] = adapt_directory(data, model, self.flags)
        return self._directories[path]
