"""Converts between ``DecodingConfig`` and fairseq's generation flags."""

from typing import Any

from fairseq.dataclass.configs import GenerationConfig

from fairseq_aggmtl.search.settings import DecodingConfig
from fairseq_aggmtl.tasks.config import get_global_option

_FAIRSEQ_ONLY = (
    "constraints",
    "lm_path",
    "match_source_len",
    "prefix_size",
    "print_alignment",
    "retain_dropout",
    "sampling",  # so that --seed draws what it draws in fairseq
    "score_reference",
)


def needs_stock_generator(flags: Any) -> bool:
    is_diverse = flags.diverse_beam_groups > 0 or flags.diversity_rate > -1
    return is_diverse or any(getattr(flags, name) for name in _FAIRSEQ_ONLY)


def build_decoding_config(flags: Any) -> DecodingConfig:
    """For a search of stored sentences, which has no text processing."""
    return DecodingConfig(
        beam=flags.beam,
        nbest=min(flags.nbest, flags.beam),
        length_penalty=0.0 if flags.unnormalized else flags.lenpen,
        max_len_a=flags.max_len_a,
        max_len_b=flags.max_len_b,
        min_len=flags.min_len,
        no_repeat_ngram_size=flags.no_repeat_ngram_size or None,
        unk_penalty=flags.unkpen,
        temperature=flags.temperature,
        stopping_rule=get_global_option(flags, "task.stopping_rule")
        or DecodingConfig.stopping_rule,
        approximate=False,  # so that scores are those of --score-reference
        text_processing=False,
    )


def build_generation_flags(config: DecodingConfig) -> GenerationConfig:
    return GenerationConfig(
        beam=1 if config.samples else config.beam,
        lenpen=config.length_penalty,
        max_len_a=config.max_len_a,
        max_len_b=config.max_len_b,
        min_len=config.min_len,
        unkpen=config.unk_penalty,
        temperature=config.temperature,
        sampling=config.samples,
        sampling_topk=config.top_k or -1,
        sampling_topp=config.top_p or -1.0,
    )
