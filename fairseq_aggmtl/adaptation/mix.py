"""Which examples an adaptation trains on, how often, and under which style tag.

The domain's style becomes the default, so general input gets that tag too. A part of the general
pairs therefore has it, which teaches the model to leave such input as it was. The others keep
their own style.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from fairseq_aggmtl.adaptation.general_model import GeneralModel
from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE
from fairseq_aggmtl.multitask.tags import NO_STYLE
from fairseq_aggmtl.storage.data import Corpus, DataDirectory
from fairseq_aggmtl.utils.errors import UserError

# The splits of an adaptation's data directory.
DOMAIN, DOMAIN_DEV, GENERAL_DEV = "domain", "domain-dev", "dev"
GENERAL_STYLE = "general"  # of the general pairs that had none

_GENERAL_RATIO = 2.0  # general tokens for each token of the domain
_DOMAIN_TAG_SHARE = 0.7  # of the general pairs in the model's default style
# Passes over the domain's pairs: a power law through one point, between two limits.
_REFERENCE_PASSES, _REFERENCE_TOKENS, _EXPONENT = 7, 60_000, -0.6
_MIN_PASSES, _MAX_PASSES = 3, 20
_MAX_SAMPLE_LINES = 200_000


@dataclass(frozen=True)
class GeneralSample:
    """A random part of a general corpus. The parts of one corpus are disjoint."""

    name: str
    source: Corpus
    style: str
    positions: slice  # in a fixed permutation of the source's lines
    epoch_lines: float


@dataclass(frozen=True)
class AdaptationMix:
    style: str  # of the domain
    epoch_count: int
    general_samples: list[GeneralSample]
    epoch_lines: dict[Corpus, float]  # of the domain's real and synthetic corpora


def plan_mix(
    model: GeneralModel, general: DataDirectory, adapted: DataDirectory, *, synthetic: bool
) -> AdaptationMix:
    """``adapted`` has the domain's pairs, and with ``synthetic`` also its back-translations."""
    real = [
        each
        for each in adapted.select_corpora(DOMAIN)
        if get_other_language(each) in model.languages
    ]
    if not real:
        raise UserError(
            f"the domain's corpus has no {' or '.join(model.languages)}, "
            f"and {model.checkpoint} translates no other language"
        )
    style = real[0].record.style or DOMAIN
    real_tokens = max(map(_count_tokens, real))
    passes = _REFERENCE_PASSES * (real_tokens / _REFERENCE_TOKENS) ** _EXPONENT
    epoch_count = min(max(round(passes), _MIN_PASSES), _MAX_PASSES)

    epoch_lines = {corpus: float(corpus.record.lines) for corpus in real}
    real_lines, synthetic_tokens = max(epoch_lines.values()), 0.0
    back_translations = adapted.select_by_role("synthetic") if synthetic else []
    for corpus in back_translations:
        # As many lines as the real pairs, or more if the run would otherwise leave some out.
        total = sum(each.record.lines for each in back_translations)
        share = max(min(real_lines / total, 1), 1 / epoch_count)
        epoch_lines[corpus] = share * corpus.record.lines
        synthetic_tokens += share * _count_tokens(corpus) / 2  # they train one direction

    corpora = model.select_training_corpora(general)
    samples = [
        sample
        for lang in model.languages
        for sample in _plan_samples(
            model,
            [corpus for corpus in corpora if lang in corpus.prefixes],
            style,
            sample_tokens=_GENERAL_RATIO * real_tokens * epoch_count,
            epoch_tokens=_GENERAL_RATIO * (real_tokens + synthetic_tokens),
        )
    ]
    return AdaptationMix(style, epoch_count, samples, epoch_lines)


def get_other_language(corpus: Corpus) -> str:
    """The language of a parallel corpus, beside the stemmed one."""
    return corpus.record.streams[1]


def _plan_samples(
    model: GeneralModel,
    corpora: Sequence[Corpus],
    domain_style: str,
    *,
    sample_tokens: float,
    epoch_tokens: float,
) -> list[GeneralSample]:
    """One language's ``corpora`` keep the proportions that they had in training."""
    scheme = model.task_set.tag_scheme
    default_styles = {
        scheme.resolve_style(task, None) or NO_STYLE
        for task in model.task_set.tasks
        if task.spec.is_translation and set(task.direction) <= corpora[0].prefixes.keys()
    }
    weights = {c: model.config.corpus_weights.get(c.name) or c.record.weight for c in corpora}
    total_tokens = sum(weights[corpus] * _count_tokens(corpus) for corpus in corpora)
    samples = []
    for corpus in corpora:
        lines_per_token = weights[corpus] * corpus.record.lines / total_tokens
        size = min(corpus.record.lines, _MAX_SAMPLE_LINES, int(lines_per_token * sample_tokens) + 1)
        style = corpus.record.style if corpus.record.style in scheme.styles else NO_STYLE
        boundary = int(_DOMAIN_TAG_SHARE * size) if style in default_styles else 0
        for prefix, part_style, start, stop in (
            ("retagged", domain_style, 0, boundary),
            ("general", GENERAL_STYLE if style == NO_STYLE else style, boundary, size),
        ):
            if start < stop:
                epoch_lines = lines_per_token * epoch_tokens * (stop - start) / size
                name, positions = f"{prefix}-{corpus.name}", slice(start, stop)
                samples.append(GeneralSample(name, corpus, part_style, positions, epoch_lines))
    return samples


def _count_tokens(corpus: Corpus) -> int:
    """Of both languages."""
    return sum(
        len(corpus.get_stream(name).ids) for name in (STEMMED_LANGUAGE, get_other_language(corpus))
    )
