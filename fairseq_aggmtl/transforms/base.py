"""The interface of a transform, which changes training examples at batch time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from fairseq_aggmtl.alignment.lexicon import Lexicon
from fairseq_aggmtl.storage.streams import Ints, RaggedArray
from fairseq_aggmtl.tokenization.tokenizer import Tokenizer
from fairseq_aggmtl.transforms.randomness import ExampleRandom


class Examples(NamedTuple):
    """Row ``i`` of each side belongs to example ``i``. Rows end in EOS and have no tags."""

    source: RaggedArray
    target: RaggedArray


@dataclass(frozen=True)
class TransformContext:
    """The dataset that a transform applies to: one corpus, in one direction of one task."""

    tokenizer: Tokenizer
    source_stream: str
    target_stream: str
    indices: Ints  # of the corpus's lines that are examples of the task
    read_examples: Callable[[Ints], Examples]  # the untransformed examples at some of ``indices``
    get_lexicon: Callable[[], Lexicon]  # of the run's real parallel text; learned on first use


type TransformFunction = Callable[[Examples, ExampleRandom], Examples]


class Transform(Protocol):
    """A transform's settings, which are independent of any corpus or tokenizer."""

    @property
    def name(self) -> str:
        """Unique among the transforms of a task. It is part of the seed of ``ExampleRandom``."""

    def build_function(self, context: TransformContext) -> TransformFunction:
        """Called once for each dataset, so that lookup tables are built once.

        The function returns one example for each that it is given, and must not modify its input.
        Target ids must stay in the target vocabulary of ``context.target_stream``.

        The batch plan calls it to measure lengths, and collation calls it again on other groups
        of examples. So an example's result may depend only on that example, on its own draws from
        the ``ExampleRandom``, and on ``context``.
        """
