"""Raw lines to raw translations: preprocessing, a search that the caller supplies, postprocessing.

A sentence is searched with its optional spans left to the model. If one is then missing, it is
searched again with a placeholder for that span too. For a sentence with placeholders, the best
hypothesis that has every span is taken from the whole beam. Only if there is none are spans
reinserted.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, chain, islice
from typing import NamedTuple, Protocol

from fairseq_aggmtl.languages.language import Inflection
from fairseq_aggmtl.languages.registry import get_language, is_language
from fairseq_aggmtl.languages.tokens import CONTINUES
from fairseq_aggmtl.text_processing.encoding import DecodedText, MasksById, PlaceholderEncoder
from fairseq_aggmtl.text_processing.fallback import insert_masks
from fairseq_aggmtl.text_processing.glossary import Glossary
from fairseq_aggmtl.text_processing.masking import MASK
from fairseq_aggmtl.text_processing.postprocessor import Postprocessor
from fairseq_aggmtl.text_processing.preprocessor import Preprocessor, Sentence
from fairseq_aggmtl.text_processing.spans import Span
from fairseq_aggmtl.tokenization.placeholders import SpanKind
from fairseq_aggmtl.tokenization.tokenizer import Tokenizer

_MAX_KNOWN_TERM_SPLITS = 1


class ScoredIds(Protocol):
    @property
    def ids(self) -> list[int]: ...
    @property
    def score(self) -> float: ...
    @property
    def token_scores(self) -> list[float]: ...


# Each source's hypotheses, best first. The second argument asks for the whole beam.
type Search = Callable[[list[list[int]], bool], Sequence[Sequence[ScoredIds]]]


class _ScoredText(NamedTuple):
    text: str
    score: float  # natural log probability, after the length penalty


class Translation(_ScoredText):
    """It unpacks as ``text, score``."""

    # The spans that the model's own best hypothesis lacked or repeated.
    fallback_count = 0
    # What the model read and wrote for all of the line's sentences, placeholders included.
    source_ids: Sequence[int] = ()
    ids: Sequence[int] = ()
    token_scores: Sequence[float] = ()  # only if the line has one hypothesis, from a checkpoint

    @classmethod
    def from_hypothesis(
        cls, text: str, hypothesis: ScoredIds, source_ids: Sequence[int]
    ) -> "Translation":
        translation = cls(text, hypothesis.score)
        translation.source_ids, translation.ids = source_ids, hypothesis.ids
        translation.token_scores = hypothesis.token_scores
        return translation

    @classmethod
    def from_parts(cls, text: str, score: float, parts: Sequence["Translation"]) -> "Translation":
        translation = cls(text, score)
        translation.fallback_count = sum(part.fallback_count for part in parts)
        translation.source_ids = [index for part in parts for index in part.source_ids]
        translation.ids = [index for part in parts for index in part.ids]
        translation.token_scores = parts[0].token_scores if len(parts) == 1 else ()
        return translation


class _Source(NamedTuple):
    ids: list[int]
    masks_by_id: MasksById
    unmasked: list[str]  # the spans whose own text the model gets


class _Candidate(NamedTuple):
    translation: Translation  # whose text has mask characters
    inflections: dict[str, Inflection]
    missing: list[str]
    surplus_count: int
    error_count: int  # of placeholders: missing or surplus


class _Result(NamedTuple):
    candidates: list[_Candidate]  # best first
    fallback_count: int


class TextProcessor:
    def __init__(
        self, tokenizer: Tokenizer, source: str, target: str, has_placeholders: bool
    ) -> None:
        self._tokenizer, self._source, self._target = tokenizer, source, target
        self._preprocessor = Preprocessor(tokenizer, source, target)
        self._encoder = PlaceholderEncoder(tokenizer, source, target) if has_placeholders else None
        language = get_language(target if is_language(target) else source)  # stems have no spans
        self._postprocessor = Postprocessor(get_language(source), language)
        self._join_texts = language.join_sentences if is_language(target) else " ".join

    def translate_lines(
        self, lines: Sequence[str], search: Search, glossary: Glossary | None = None, nbest: int = 1
    ) -> list[list[Translation]]:
        """Each line's translations, best first. ``nbest`` is that of ``search``."""
        by_line = [self._preprocessor.split_line(line, glossary) for line in lines]
        sentences = list(_walk_sentences(chain.from_iterable(by_line)))
        found = self._find_candidates(sentences, search, nbest)
        results = dict(zip(map(id, sentences), found, strict=True))
        return [
            self._render_sentences(parts, results) if parts else [Translation(str(line), 0.0)]
            for line, parts in zip(lines, by_line, strict=True)
        ]

    def _find_candidates(
        self, sentences: list[Sentence], search: Search, nbest: int
    ) -> list[_Result]:
        results: dict[int, list[_Candidate]] = {}
        counts: Counter[int] = Counter()

        def search_sources(sources: Mapping[int, _Source], *, whole_beam: bool) -> None:
            outputs = search([each.ids for each in sources.values()], whole_beam) if sources else []
            for (index, source), hypotheses in zip(sources.items(), outputs, strict=True):
                # Lazily, since the first hypothesis usually has every span.
                checked = (self._check_hypothesis(sentences[index], source, h) for h in hypotheses)
                best = next(checked)
                counts[index] = max(counts[index], best.error_count)
                if whole_beam and (best.missing or best.surplus_count):
                    results[index] = _select_complete([best, *checked], nbest)
                else:
                    results[index] = [best, *islice(checked, nbest - 1)]

        def encode_failed(indices: Iterable[int]) -> dict[int, _Source]:
            """With a placeholder for each optional span that is missing."""
            return {
                index: self._encode_sentence(sentences[index], best.missing)
                for index in indices
                if (best := results[index][0]).missing or best.surplus_count
            }

        plain: dict[int, _Source] = {}
        final: dict[int, _Source] = {}  # with spans that no other source would carry better
        for index, sentence in enumerate(sentences):
            if sentence.needs_model:
                source = self._encode_sentence(sentence, ())
                is_final = source.masks_by_id if self._encoder else MASK.search(sentence.text)
                (final if is_final else plain)[index] = source
        search_sources(plain, whole_beam=False)
        search_sources(final | encode_failed(plain), whole_beam=True)
        changed = {i: each for i, each in encode_failed(final).items() if each.ids != final[i].ids}
        search_sources(changed, whole_beam=True)
        return [
            _Result(results[index], max(counts[index], len(results[index][0].missing)))
            if sentence.needs_model
            else _Result([_Candidate(Translation(sentence.text, 0.0), {}, [], 0, 0)], 0)
            for index, sentence in enumerate(sentences)
        ]

    def _encode_sentence(self, sentence: Sentence, required_masks: Collection[str]) -> _Source:
        table, text, unmasked = sentence.table, sentence.text, []
        for mask in table.list_masks(text):
            if self._is_left_to_model(table.spans[mask], is_required=mask in required_masks):
                unmasked.append(mask)
                text = text.replace(mask, table.source_texts[mask])
        if any(table.spans[mask].kind is SpanKind.TERM for mask in unmasked):
            text = self._preprocessor.case_restorer.restore(text)  # terms were masked before it
        text = self._tokenizer.match_width(text, self._source)
        if self._encoder:
            return _Source(*self._encoder.encode_text(text, table), unmasked)
        ids = self._tokenizer.encode(MASK.sub(" ", text) if table.spans else text, self._source)
        return _Source(ids, {}, unmasked)

    def _is_left_to_model(self, span: Span, *, is_required: bool) -> bool:
        if not self._encoder:  # such a model may still get a number or a term right
            return span.is_optional or span.kind in (SpanKind.NUMBER, SpanKind.TERM)
        if is_required or span.is_optional or span.kind is not SpanKind.TERM:
            return span.is_optional and not is_required
        # A model writes a better sentence around a word that it knows than around a placeholder.
        subwords = self._tokenizer.get_subwords(self._tokenizer.encode(span.text, self._target))
        return sum(each.endswith(CONTINUES) for each in subwords) <= _MAX_KNOWN_TERM_SPLITS

    def _check_hypothesis(
        self, sentence: Sentence, source: _Source, hypothesis: ScoredIds
    ) -> _Candidate:
        if self._encoder:
            decoded = self._encoder.decode_ids(hypothesis.ids, source.masks_by_id)
        else:
            decoded = DecodedText(self._tokenizer.decode(hypothesis.ids, self._target), {}, 0)
        table, (text, inflections, surplus_count) = sentence.table, decoded
        missing = [
            mask
            for mask in table.list_masks(sentence.text)
            if not (table.spans[mask].is_in(text) if mask in source.unmasked else mask in text)
        ]
        error_count = surplus_count + sum(mask not in source.unmasked for mask in missing)
        translation = Translation.from_hypothesis(text, hypothesis, source.ids)
        return _Candidate(translation, inflections, missing, surplus_count, error_count)

    def _render_sentences(
        self, sentences: list[Sentence], results: Mapping[int, _Result]
    ) -> list[Translation]:
        """``results`` is indexed by the ``id`` of a sentence."""
        parts = []
        for sentence in sentences:
            candidates, fallback_count = results[id(sentence)]
            table, quotations = sentence.table, []
            for mask, quoted in sentence.quotations.items():
                best = self._render_sentences(quoted, results)[0]
                text = self._postprocessor.enclose_quotation(table.source_texts[mask], best.text)
                table.set_text(mask, text)
                quotations.append(best)
            parts.append([self._render_candidate(sentence, c, quotations) for c in candidates])
            parts[-1][0].fallback_count += fallback_count
        return _join_translations(parts, self._join_texts)

    def _render_candidate(
        self, sentence: Sentence, candidate: _Candidate, quotations: list[Translation]
    ) -> Translation:
        if not sentence.table.spans:
            return candidate.translation
        text, score = candidate.translation
        if missing := candidate.missing:
            target = get_language(self._target)
            text = insert_masks(text, missing, sentence.text, sentence.table, target)
        text = self._postprocessor.render_sentence(sentence, text, candidate.inflections)
        return Translation.from_parts(text, score, [candidate.translation, *quotations])


def _walk_sentences(sentences: Iterable[Sentence]) -> Iterator[Sentence]:
    for sentence in sentences:
        yield sentence
        for quoted in sentence.quotations.values():
            yield from _walk_sentences(quoted)


def _select_complete(candidates: list[_Candidate], count: int) -> list[_Candidate]:
    """Those with the fewest errors. A score is lowered to that of the one before it."""
    selected = sorted(candidates, key=lambda each: len(each.missing) + each.surplus_count)[:count]
    scores = accumulate((each.translation.score for each in selected), min)
    return [
        each._replace(
            translation=Translation.from_parts(each.translation.text, score, [each.translation])
        )
        for each, score in zip(selected, scores, strict=True)
    ]


def _join_translations(
    parts: list[list[Translation]], join_texts: Callable[[Sequence[str]], str]
) -> list[Translation]:
    """Joins the parts' translations of equal rank, and averages their scores."""
    if len(parts) == 1:
        return parts[0]
    joined = []
    for rank in range(max(map(len, parts))):
        translations = [part[min(rank, len(part) - 1)] for part in parts]
        text = join_texts([each.text for each in translations if each.text])
        score = sum(each.score for each in translations) / len(translations)
        joined.append(Translation.from_parts(text, score, translations))
    return joined
