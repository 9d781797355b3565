"""Finds the hypotheses that loop, and searches their sources again with repeated n-grams banned.

A ban on every sentence would also forbid correct repetition, such as a name that occurs twice, or
the zeros of a number.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

from fairseq_aggmtl.languages.scripts import has_letter
from fairseq_aggmtl.languages.tokens import CONTINUES
from fairseq_aggmtl.search.settings import DecodingConfig, Hypothesis

type Search = Callable[[Sequence[Sequence[int]], DecodingConfig], list[list[Hypothesis]]]
type LoopCheck = Callable[[Sequence[int], int], bool]  # of output ids and their source's index

_RUN = re.compile(r"(.{1,24}?)\1+", re.DOTALL)  # in a string of tokens or of characters
_PHRASE_TOKENS = 3
# The consecutive copies of a unit that any source allows.
_MAX_PHRASE_COPIES, _MAX_COPIES, _MAX_ZERO_COPIES = 1, 2, 12
_MAX_RECURRENCES = 2  # of a phrase, anywhere in an output
# A ban on repeated trigrams leaves most loops in some form, and would need another search.
_MIN_NGRAM_SIZE, _MAX_NGRAM_SIZE = 2, 32
_RETRY_BEAM = 3


def search_without_loops(
    search: Search,
    sources: Sequence[Sequence[int]],
    config: DecodingConfig,
    symbols: Sequence[str],
    *,
    whole_beam: bool = False,
) -> list[list[Hypothesis]]:
    """``search(sources, config)``, with each hypothesis that loops replaced.

    With ``whole_beam``, the rest of the beam follows the n-best list, without those that loop.
    """
    results: list[list[Hypothesis]] = [[] for _ in sources]

    def search_and_filter(indices: Sequence[int], settings: DecodingConfig) -> list[int]:
        """Adds to ``results``, and returns the indices whose n-best list is still incomplete."""
        if whole_beam and not settings.samples:
            settings = replace(settings, nbest=settings.beam)
        is_last_pass = (settings.no_repeat_ngram_size or _MAX_NGRAM_SIZE) <= _MIN_NGRAM_SIZE
        incomplete = []
        outputs = search([sources[index] for index in indices], settings)
        for index, hypotheses in zip(indices, outputs, strict=True):
            source, merged = sources[index], results[index]
            if _collapses_loops(config):
                hypotheses = _collapse_hypotheses(hypotheses, source, config, symbols)
            valid = [
                h for h in hypotheses if is_last_pass or not is_looping(h.ids, source, symbols)
            ]
            # The other hypotheses of a beam whose best one loops are mostly the same loop, shorter.
            if valid[:1] == hypotheses[:1]:
                for each in valid:
                    if config.samples or all(each.ids != other.ids for other in merged):
                        merged.append(each)
                results[index] = sorted(merged[: settings.nbest], key=lambda each: -each.score)
            if not is_last_pass and len(results[index]) < min(config.nbest, len(hypotheses)):
                incomplete.append(index)
        return incomplete

    # By the n-gram size to try next. A larger size lets an output repeat as its source does.
    pending: defaultdict[int, list[int]] = defaultdict(list)
    for index in search_and_filter(range(len(sources)), config):
        pending[_choose_ngram_size(sources[index])].append(index)
    beam = min(config.beam, max(config.nbest, _RETRY_BEAM))
    while pending:
        indices = pending.pop(size := max(pending))
        size = min(size, config.no_repeat_ngram_size or size)
        settings = replace(config, beam=beam, no_repeat_ngram_size=size)
        for index in search_and_filter(indices, settings):
            pending[_MIN_NGRAM_SIZE].append(index)
    return results


def create_loop_check(
    sources: Sequence[Sequence[int]], config: DecodingConfig, symbols: Sequence[str]
) -> LoopCheck | None:
    """For a back end to end a search early, if ``search_without_loops`` will then repeat it."""
    is_first_pass = config.text_processing and not config.no_repeat_ngram_size
    if not is_first_pass or config.samples or _collapses_loops(config):
        return None
    return lambda ids, index: is_looping(ids, sources[index], symbols)


def is_looping(ids: Sequence[int], source: Sequence[int], symbols: Sequence[str]) -> bool:
    """Whether ``ids`` repeat a unit consecutively, or a phrase anywhere, more than ``source``."""
    if not _repeats_bigram(ids):
        return False
    tokens = _format_as_string(ids)
    if _find_excess_run(tokens, source, symbols):
        return True
    phrases = Counter(tokens[i : i + _PHRASE_TOKENS] for i in range(len(ids) - _PHRASE_TOKENS + 1))
    return any(
        tokens.count(phrase) > max(_MAX_RECURRENCES, *Counter(pairwise(source)).values(), 0)
        and has_letter(_spell_ids(list(map(ord, phrase)), symbols))
        for phrase, count in phrases.items()
        if count > _MAX_RECURRENCES
    )


def collapse_runs(ids: list[int], source: Sequence[int], symbols: Sequence[str]) -> list[int]:
    """``ids`` with one copy of each unit that loops, as far as one is surely the right number."""
    tokens = _format_as_string(ids)
    while run := _find_excess_run(tokens, source, symbols):
        text = _spell_ids(list(map(ord, run[1])), symbols)
        if not has_letter(text) or _count_allowed_copies(source, symbols, is_word=True):
            break
        tokens = tokens[: run.start()] + run[1] + tokens[run.end() :]
    return list(map(ord, tokens))


def _collapse_hypotheses(
    hypotheses: list[Hypothesis],
    source: Sequence[int],
    config: DecodingConfig,
    symbols: Sequence[str],
) -> list[Hypothesis]:
    """Each keeps its score. One at the length limit lacks its end, and so is left for a search."""
    collapsed = []
    for each in hypotheses:
        if _repeats_bigram(each.ids) and len(each.ids) < config.get_max_length(len(source)):
            ids = collapse_runs(each.ids, source, symbols)
            if config.min_len <= len(ids) < len(each.ids):
                each = Hypothesis(ids, each.score, [])
        collapsed.append(each)
    return collapsed


def _collapses_loops(config: DecodingConfig) -> bool:
    return config.fast and config.approximate


def _repeats_bigram(ids: Sequence[int]) -> bool:
    """Every loop does, and this test is fast."""
    return len(set(pairwise(ids))) < len(ids) - 1


def _find_excess_run(
    tokens: str, source: Sequence[int], symbols: Sequence[str]
) -> re.Match[str] | None:
    """The first consecutive copies of a unit that are more than ``source`` allows."""
    # From every start, so that a double does not hide a longer run that begins inside it.
    for start in range(len(tokens) - 2):
        if not (run := _RUN.match(tokens, start)):
            continue
        unit, count = run[1], len(run[0]) // len(run[1])
        if count < 3 and len(unit) < _PHRASE_TOKENS:
            continue
        text = _spell_ids(list(map(ord, unit)), symbols)
        is_excess = count > _get_max_copies(text, len(unit))
        if is_excess and count > _count_allowed_copies(source, symbols, has_letter(text)):
            return run
    return None


def _get_max_copies(text: str, token_count: int) -> int:
    """``text`` spells a unit of ``token_count`` tokens. Bytes and placeholders are symbols."""
    if has_letter(text):
        return _MAX_PHRASE_COPIES if token_count >= _PHRASE_TOKENS else _MAX_COPIES
    digits = {unicodedata.digit(character) for character in text if character.isdecimal()}
    return _MAX_ZERO_COPIES if digits == {0} else _MAX_COPIES


def _count_allowed_copies(source: Sequence[int], symbols: Sequence[str], is_word: bool) -> int:
    """One more than ``source`` has in a row. It is spelled out, as "hahaha" can be one token."""
    text = unicodedata.normalize("NFKC", _spell_ids(source, symbols)).casefold()  # … is three dots
    text = "".join(filter(str.isalpha, text)) if is_word else text
    counts = [
        count + 1
        for string in (text, _format_as_string(source))
        for run in _RUN.finditer(string)
        # A double that is a small part of the source, like the "oo" of a word, allows nothing.
        if (count := len(run[0]) // len(run[1])) > 2 or 3 * len(run[0]) >= len(string)
    ]
    return max(counts, default=0)


def _choose_ngram_size(source: Sequence[int]) -> int:
    run_lengths = [len(run[0]) for run in _RUN.finditer(_format_as_string(source))]
    return min(max([_MIN_NGRAM_SIZE, *run_lengths]), _MAX_NGRAM_SIZE)


def _format_as_string(ids: Sequence[int]) -> str:
    """One character for each token, for the regular expression."""
    return "".join(map(chr, ids))


def _spell_ids(ids: Sequence[int], symbols: Sequence[str]) -> str:
    return "".join(symbols[index].removesuffix(CONTINUES) for index in ids)
