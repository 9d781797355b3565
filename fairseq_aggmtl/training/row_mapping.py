"""Loads the weights of a model for other dictionaries into a model for the merged one."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fairseq_aggmtl.models.target_vocabulary import TargetVocabulary
from fairseq_aggmtl.multitask.tags import TAG_COUNT
from fairseq_aggmtl.storage.data import DataDirectory
from fairseq_aggmtl.storage.fairseq_data import FairseqDirectory
from fairseq_aggmtl.storage.run import ModelMetadata
from fairseq_aggmtl.storage.stock_model import StockModel
from fairseq_aggmtl.storage.stock_project import Model
from fairseq_aggmtl.storage.streams import Ints
from fairseq_aggmtl.tokenization.tokenizer import UNK, Tokenizer


def plan_row_mapping(
    model: Model, data: DataDirectory, is_fine_tuning: bool
) -> tuple[ModelMetadata, Callable[[Any], None] | None]:
    """The metadata of a checkpoint in the ids of ``data``, and any function that must prepare a
    newly built model for its weights."""
    if isinstance(model, StockModel):
        metadata = model.build_metadata(data)
        mapping = RowMapping(*model.map_ids(data))
        if is_fine_tuning:
            return metadata, mapping.prepare_for_training
        target = metadata.record.directed_tasks[0].target
        return metadata, functools.partial(mapping.prepare_for_decoding, target=target)
    earlier, tokenizer = model.tokenizer, data.tokenizer
    is_extended = tokenizer.symbols[: len(earlier.symbols)] == earlier.symbols
    if not (is_fine_tuning and is_extended and isinstance(data, FairseqDirectory)):
        return model, None
    if earlier.symbols == tokenizer.symbols:
        return replace(model, tokenizer=tokenizer), None
    metadata = replace(model, tokenizer=tokenizer, lexical_tables={})  # they are of another size
    return metadata, RowMapping.from_extension(earlier, tokenizer).prepare_for_training


@dataclass(frozen=True)
class RowMapping:
    """The new id of each row of the encoder's embeddings, and of the decoder's."""

    source_ids: Ints
    target_ids: Ints

    @classmethod
    def from_extension(cls, earlier: Tokenizer, extended: Tokenizer) -> "RowMapping":
        """The symbols keep their ids, and the tags move behind the new symbols."""
        tag_ids = len(extended.symbols) + np.arange(TAG_COUNT)
        ids = np.concatenate([np.arange(len(earlier.symbols)), tag_ids])
        return cls(ids, ids)

    def prepare_for_training(self, model: nn.Module) -> None:
        """A new row starts at the mean of the trained ones, so its symbol is improbable."""
        model.register_load_state_dict_pre_hook(functools.partial(self._map_state, True))

    def prepare_for_decoding(self, model: Any, target: str) -> None:
        """A new symbol is read as UNK, and is no part of the softmax, as in the original model."""
        model.register_load_state_dict_pre_hook(functools.partial(self._map_state, False))
        vocabulary = TargetVocabulary(
            np.unique(self.target_ids).tolist(), len(model.decoder.dictionary)
        )
        model.target_vocabularies = nn.ModuleDict({target: vocabulary})
        model.decoder.output_projection.register_forward_hook(
            functools.partial(_restrict_logits, vocabulary)
        )

    def _map_state(self, is_training: bool, model: Any, state: dict[str, Tensor], *_: Any) -> None:
        for name, initial in model.state_dict().items():
            ids = self.source_ids if name.startswith("encoder.") else self.target_ids
            rows = state.get(name, initial)
            if rows.shape[:1] == (len(ids),) != initial.shape[:1]:
                rows = rows.to(initial)
                mapped = initial + rows.mean(0) if is_training else rows[UNK].expand_as(initial)
                indices = torch.from_numpy(ids.astype(np.int64)).to(rows.device)
                state[name] = mapped.index_copy(0, indices, rows)


def _restrict_logits(vocabulary: TargetVocabulary, _: Any, __: Any, logits: Tensor) -> Tensor:
    return vocabulary.expand_logits(logits[..., vocabulary.ids])
