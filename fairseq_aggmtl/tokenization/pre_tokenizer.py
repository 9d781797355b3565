"""A line of any language to words, and words back to a line."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from fairseq_aggmtl.languages.japanese import DEFAULT_DICTIONARY
from fairseq_aggmtl.languages.language import Analysis, Language, Stemmer
from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE, get_language, is_language
from fairseq_aggmtl.languages.scripts import (
    ADJACENT_LATIN_LETTERS,
    group_latin_words,
    has_word_spaces,
    join_tokenized,
)
from fairseq_aggmtl.languages.tokens import SPACE, STEM, join_spaced, split_spaced
from fairseq_aggmtl.languages.widths import WidthClass, convert_to_full_width
from fairseq_aggmtl.tokenization.truecase import flag_sentence_starts, recase


def tokenize(text: str, lang: str, *, ja_dict: str = DEFAULT_DICTIONARY) -> list[str]:
    """The tokens of one line, which ``detokenize`` turns back into it."""
    language = get_language(lang)
    if language.load_stemmer:
        return language.load_stemmer(ja_dict).analyze(language.normalize(text)).tokens
    return _tokenize_whole_words(language.normalize(text), language)


def _tokenize_whole_words(line: str, language: Language) -> list[str]:
    """A segmenter, such as jieba, may split a Latin word at an accented letter."""
    tokens = language.tokenize(line)
    if language.has_spaces or not ADJACENT_LATIN_LETTERS.search(line):
        return tokens
    return list(map("".join, group_latin_words(tokens, str)))


def detokenize(tokens: Sequence[str], lang: str) -> str:
    return get_language(lang).detokenize(tokens)


def stem(text: str, *, ja_dict: str = DEFAULT_DICTIONARY) -> list[str]:
    """The independent words of one Japanese line, in order, each in its dictionary form."""
    return PreTokenizer(ja_dict).load_stemmer().analyze(text).stems


@dataclass(frozen=True)
class PreTokenizer:
    """How one data directory turns raw lines into (flagged) words, before any vocabulary."""

    ja_dict: str = DEFAULT_DICTIONARY
    tokenized: Sequence[str] = ()  # streams whose input is already tokenized
    stem_aware: bool = False
    truecase: bool = True
    # Codes such as zh-Hans. Text of such a code's stream is converted to that variant.
    variants: Sequence[str] = ()
    # Whether text is normalized and Latin words stay whole. Data of earlier releases has neither.
    text_processing: bool = False
    # By stream, what the training text had at full width before it was normalized.
    full_width: Mapping[str, Sequence[WidthClass]] = field(default_factory=dict, hash=False)

    def add_variants(self, codes: Iterable[str]) -> "PreTokenizer":
        """A copy that also has those of ``codes`` that are variants."""
        languages = map(get_language, (*self.variants, *codes))
        variants = {language.stream: language.code for language in languages if language.is_variant}
        return replace(self, variants=tuple(variants.values()))

    def get_language(self, stream: str) -> Language:
        """The language of ``stream``, or its variant if one is set."""
        for code in self.variants:
            if (language := get_language(code)).stream == stream:
                return language
        return get_language(stream)

    def load_stemmer(self) -> Stemmer:
        load = get_language(STEMMED_LANGUAGE).load_stemmer
        assert load
        return load(self.ja_dict)

    def is_truecased(self, stream: str) -> bool:
        is_raw = is_language(stream) and stream not in self.tokenized
        return self.truecase and is_raw and get_language(stream).has_case

    def normalize(self, line: str, lang: str) -> str:
        """The text that ``analyze`` splits into words."""
        language = self.get_language(lang)
        return language.normalize(language.normalize_text(line) if self.text_processing else line)

    def analyze(self, line: str, lang: str) -> dict[str, list[str]]:
        """The words of each stream that the line gives: the stemmed language gives stems too."""
        if not is_language(lang):
            return {lang: split_spaced(line)}
        language = self.get_language(lang)
        line, stream = self.normalize(line, lang), language.stream
        if stream in self.tokenized:
            streams = {stream: self._split_tokenized(line, language)}
            if stream == STEMMED_LANGUAGE:
                streams[STEM] = self._analyze_stemmed(join_tokenized(line)).stems
            return streams
        if stream == STEMMED_LANGUAGE:
            tokens, stems = self._analyze_stemmed(line, flag_function_words=self.stem_aware)
            return {stream: tokens, STEM: stems}
        tokens = self._tokenize(line, language)
        if self.truecase and language.has_case:
            return {stream: flag_sentence_starts(tokens, language)}
        return {stream: tokens}

    def recover_words(self, tokens: list[str], stream: str) -> list[str]:
        """The words that ``analyze`` gave, flags included, from a stream's decoded tokens."""
        if self.is_truecased(stream):
            language = get_language(stream)
            return flag_sentence_starts(recase(tokens, language), language)
        if self.stem_aware and stream == STEMMED_LANGUAGE and stream not in self.tokenized:
            return self.analyze(self.restore(tokens, stream), stream)[stream]
        return tokens

    def restore(self, tokens: Sequence[str], stream: str) -> str:
        """Text from a stream's tokens: raw or tokenized, as the input of that stream is."""
        if not is_language(stream):
            return join_spaced(tokens)
        if stream in self.tokenized:
            return self.restore_width(join_spaced(tokens), stream)
        language = get_language(stream)
        if self.is_truecased(stream):
            tokens = recase(tokens, language)
        return self.restore_width(language.detokenize(tokens), stream)

    def restore_width(self, text: str, stream: str) -> str:
        """Normalized ``text`` with numbers and acronyms at the width of the training text."""
        return convert_to_full_width(text, self.full_width.get(stream, ()))

    def remove_word_spaces(self, line: str, lang: str) -> str:
        """The text to show and to score: without the spaces of the user's own tokenizer."""
        is_segmented = lang in self.tokenized and (
            not is_language(lang) or not get_language(lang).has_spaces
        )
        return join_tokenized(line) if is_segmented else line

    def _split_tokenized(self, line: str, language: Language) -> list[str]:
        if language.has_spaces or has_word_spaces(line):
            return split_spaced(line)
        # A raw line for a model of tokenized text: the built-in tokens are the closest match.
        return [token for token in self._tokenize(line, language) if token != SPACE]

    def _tokenize(self, line: str, language: Language) -> list[str]:
        if language.stream == STEMMED_LANGUAGE:
            return self._analyze_stemmed(line).tokens
        if self.text_processing:
            return _tokenize_whole_words(line, language)
        return language.tokenize(line)

    def _analyze_stemmed(self, line: str, *, flag_function_words: bool = False) -> Analysis:
        return self.load_stemmer().analyze(
            line, flag_function_words=flag_function_words, whole_latin_words=self.text_processing
        )
