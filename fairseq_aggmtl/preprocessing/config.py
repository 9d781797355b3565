"""The settings of a new data directory, and of a corpus that is added to one."""

from dataclasses import dataclass

from fairseq_aggmtl.preprocessing.cleaning import CleaningConfig
from fairseq_aggmtl.preprocessing.hold_out import HoldOutConfig
from fairseq_aggmtl.storage.data import CorpusRecord
from fairseq_aggmtl.tokenization.pre_tokenizer import PreTokenizer


@dataclass(frozen=True)
class PrepareConfig:
    pre_tokenizer: PreTokenizer
    cleaning: CleaningConfig
    bpe_merges: int | None = None
    word_vocab: int | None = None
    hold_out: int | None = None  # pairs for each of dev and test, where that one is not given
    style: str | None = None
    weight: float = 1.0


@dataclass(frozen=True)
class AddConfig:
    record: CorpusRecord  # has the role, style and weight
    cleaning: CleaningConfig
    synthetic_langs: tuple[str, ...] = ()  # the streams that another system wrote
    hold_out: HoldOutConfig | None = None
    extend_vocabulary: bool | None = None  # None extends it if too many tokens would be bytes
