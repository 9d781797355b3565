"""Applies a dataset's transforms in order, each with its own random numbers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fairseq_aggmtl.storage.streams import Ints
from fairseq_aggmtl.tokenization.tokenizer import EOS, PAD
from fairseq_aggmtl.transforms.base import Examples, Transform, TransformContext
from fairseq_aggmtl.transforms.randomness import ExampleRandom
from fairseq_aggmtl.utils.errors import UserError


class EpochSeed(NamedTuple):
    seed: int
    epoch: int


class TransformPipeline:
    def __init__(
        self, transforms: Sequence[Transform], context: TransformContext, dataset_name: str
    ) -> None:
        """``dataset_name`` is part of every seed, so that datasets are changed independently."""
        self._functions = {each.name: each.build_function(context) for each in transforms}
        self._dataset_name = dataset_name
        self._is_target_id = np.zeros(len(context.tokenizer.symbols) + 1, dtype=bool)
        self._is_target_id[context.tokenizer.target_vocabularies[context.target_stream]] = True
        self._is_target_id[PAD] = False

    def transform_examples(
        self, examples: Examples, indices: Ints, epoch_seed: EpochSeed
    ) -> Examples:
        """``indices`` are the examples' lines in the corpus."""
        for name, function in self._functions.items():
            random = ExampleRandom((*epoch_seed, self._dataset_name, name), indices)
            examples = function(examples, random)
            self._validate_output(name, examples, len(indices))
        return examples

    def _validate_output(self, name: str, examples: Examples, example_count: int) -> None:
        """Either mistake would otherwise train on wrong labels without any error."""
        for ids, sizes in examples:
            is_complete = len(sizes) == example_count and sizes.sum() == len(ids) and sizes.all()
            if not (is_complete and (ids[np.cumsum(sizes) - 1] == EOS).all()):
                raise UserError(
                    f"transform {name} must return one row that ends in EOS for each example, "
                    f"but did not on {self._dataset_name}"
                )
        is_valid = self._is_target_id.take(examples.target.ids, mode="clip")
        if not is_valid.all():
            raise UserError(
                f"transform {name} returned the target id {examples.target.ids[~is_valid][0]}, "
                f"which is not in the target vocabulary of {self._dataset_name}"
            )
