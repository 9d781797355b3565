"""The decoding settings and length limits that all back ends share."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from typing import Any, NamedTuple

from fairseq_aggmtl.tokenization.placeholders import list_placeholder_ids
from fairseq_aggmtl.tokenization.tokenizer import BOS, PAD, UNK, Tokenizer
from fairseq_aggmtl.utils.errors import UserError

MAX_BEAM = 1000
MAX_POSITIONS = 4096  # of a sentence to decode, even if the model allows more
_MAX_TAG_COUNT = 4
_FAST_LENGTH_MULTIPLE = 8  # an export can batch only the sentences that have one length limit
_MAX_HYPOTHESIS_PAIRS = 4_000_000  # in a batch; the search stores a mask for each pair in a beam
# A sentence's search ends when no open hypothesis could enter its n-best list even if it went on
# at no cost: for a few tokens (lookahead), or up to the length limit (exact). Under fairseq's rule
# it ends when `beam` hypotheses have finished, which can be before the best one has.
STOPPING_RULES = ("lookahead", "exact", "fairseq")


class Range(NamedTuple):
    """The inclusive bounds of a numeric setting."""

    minimum: float
    maximum: float
    is_integer: bool = False

    def check_value(self, value: Any, flag: str) -> None:
        expected_type, name = (Integral, "an integer") if self.is_integer else (Real, "a number")
        is_number: bool = isinstance(value, expected_type)
        if not (is_number and self.minimum <= value <= self.maximum):
            raise UserError(
                f"{flag} must be {name} from {self.minimum:,} to {self.maximum:,}, not {value!r}"
            )


# By field of DecodingConfig. The real-valued bounds keep every score finite in float32.
RANGES = {
    "beam": Range(1, MAX_BEAM, is_integer=True),
    "nbest": Range(1, MAX_BEAM, is_integer=True),
    "length_penalty": Range(-10, 10),
    "reverse_weight": Range(0, 10),
    "length_reward": Range(-10, 10),
    "max_len_a": Range(0, 1000),
    "max_len_b": Range(0, 1_000_000, is_integer=True),
    "min_len": Range(0, 1000, is_integer=True),
    "no_repeat_ngram_size": Range(1, 1000, is_integer=True),
    "unk_penalty": Range(-50, 1_000_000_000),
    "temperature": Range(0.001, 1000),
    "top_k": Range(1, 1_000_000, is_integer=True),
    "top_p": Range(0.001, 1),
    "seed": Range(0, 2**63 - 1, is_integer=True),
}


class StoredSettings(NamedTuple):
    """The fields of ``DecodingConfig`` whose defaults a model can store."""

    beam: int
    reverse_weight: float
    length_reward: float


FAST_SETTINGS = StoredSettings(3, 0.0, 0.0)  # with --fast, they replace the model's


@dataclass(frozen=True, kw_only=True)
class DecodingConfig:
    beam: int = 5
    nbest: int = 1
    length_penalty: float = 1.0  # a score is divided by its length to this power
    reverse_weight: float = 0.0  # of the source's log probability given a hypothesis, in reranking
    length_reward: float = 0.0  # for each token of a hypothesis, in reranking
    max_len_a: float = 2.0  # an output has at most a * source tokens + b tokens
    max_len_b: int = 20
    min_len: int = 1
    no_repeat_ngram_size: int | None = None  # no run of this many tokens occurs twice in an output
    unk_penalty: float = 0.0
    temperature: float = 1.0
    stopping_rule: str = "lookahead"  # one of STOPPING_RULES
    approximate: bool = True  # use a shortlist on a CPU, and bfloat16 on a GPU
    fast: bool = False  # a smaller shortlist, a shorter lookahead and a narrower default beam
    sampling: bool = False
    top_k: int | None = None
    top_p: float | None = None
    seed: int = 1
    text_processing: bool = True  # normalize, split sentences, carry spans and prevent loops
    # The fields that the user did not set, and that a model's stored settings therefore replace.
    unset_fields: frozenset[str] = field(default=frozenset(), compare=False, repr=False)

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> "DecodingConfig":
        """``options`` are those of a user: fields, and ``stored_settings=False`` to use none."""
        given = {
            name: value
            for name, value in options.items()
            if value is not None or name not in StoredSettings._fields
        }
        uses_stored = given.pop("stored_settings", True)
        if unknown := given.keys() - ({each.name for each in fields(cls)} - {"unset_fields"}):
            raise UserError(f"{min(unknown)!r} is not a search setting, such as beam")
        config = cls(**given)
        if config.fast and config.approximate and not config.samples:  # for FAST_SETTINGS
            return replace(config, unset_fields=frozenset({"beam"} - given.keys()))
        if not uses_stored or config.samples or config.fast or config.beam == 1:
            return config
        return replace(config, unset_fields=frozenset(StoredSettings._fields - given.keys()))

    def apply_stored_settings(self, settings: StoredSettings | None) -> "DecodingConfig":
        values = {name: getattr(settings or self, name) for name in self.unset_fields}
        values["beam"] = max(values["beam"], self.nbest) if "beam" in values else self.beam
        return replace(self, **values, unset_fields=frozenset())

    def __post_init__(self) -> None:
        for name, bounds in RANGES.items():
            value = getattr(self, name)
            if value is not None or getattr(DecodingConfig, name) is not None:
                bounds.check_value(value, f"--{name.replace('_', '-')}")
        if self.stopping_rule not in STOPPING_RULES:
            raise UserError(
                f"--stopping-rule must be one of {', '.join(STOPPING_RULES)}, "
                f"not {self.stopping_rule!r}"
            )
        if self.nbest > self.beam and not self.samples:
            raise UserError(f"--nbest {self.nbest} needs a --beam of at least {self.nbest}")
        if self.reranks and self.samples:
            raise UserError(
                "--reverse-weight and --length-reward rerank a beam, which sampling does not have; "
                "remove them or the sampling options"
            )

    @property
    def reranks(self) -> bool:
        return bool(self.reverse_weight or self.length_reward)

    @property
    def samples(self) -> bool:
        return self.sampling or self.top_k is not None or self.top_p is not None

    @property
    def lookahead(self) -> int:
        """The further tokens, at no cost, that the lookahead rule credits a hypothesis with."""
        return 1 if self.fast else 2

    def get_max_length(self, source_tokens: int) -> int:
        """The most tokens, before the end of sentence, for a source without tags or its end."""
        limit = int(self.max_len_a * source_tokens + self.max_len_b)
        if self.fast and self.approximate and limit > 4 * _FAST_LENGTH_MULTIPLE:
            limit -= limit % _FAST_LENGTH_MULTIPLE
        return max(limit, self.min_len)


class Hypothesis(NamedTuple):
    ids: list[int]  # without the end of sentence
    score: float  # natural log probability, after the length penalty
    token_scores: list[float]  # with the end of sentence; empty from an export


def get_max_batch_size(beam: int) -> int:
    """The most sentences that one search holds, which bounds its memory at a large beam."""
    return _MAX_HYPOTHESIS_PAIRS // beam**2


def get_max_source_tokens(positions: int) -> int:
    """The longest source that fits ``positions``, after the tags and the end of sentence."""
    return max(min(positions, MAX_POSITIONS) - _MAX_TAG_COUNT - 1, 1)


def get_max_output_tokens(positions: int) -> int:
    """The longest output that fits ``positions``, after the end of sentence."""
    return min(positions, MAX_POSITIONS) - 1


def list_max_lengths(
    source_lengths: Iterable[int], config: DecodingConfig, decoder_positions: int
) -> list[int]:
    """The most tokens of each source's output, before the end of sentence."""
    model_limit = get_max_output_tokens(decoder_positions)
    if config.min_len > model_limit:
        raise UserError(f"--min-len {config.min_len} is over the model's limit of {model_limit:,}")
    return [min(config.get_max_length(length), model_limit) for length in source_lengths]


def list_banned_ids(tokenizer: Tokenizer, config: DecodingConfig) -> list[int]:
    """The symbols that no output may contain. With byte fallback, no token is unknown."""
    special_ids = [BOS, PAD, UNK] if tokenizer.byte_ids else [BOS, PAD]
    # Only text processing replaces placeholders; without it they would be control characters.
    return special_ids if config.text_processing else special_ids + list_placeholder_ids(tokenizer)
