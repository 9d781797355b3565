"""Raw text to token ids and back, defined entirely by the contents of ``FILES``."""

import functools
import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from fairseq_aggmtl.languages.registry import (
    STEMMED_LANGUAGE,
    find_possible_languages,
    get_language,
    is_language,
)
from fairseq_aggmtl.languages.tokens import (
    BYTE_SUBWORDS,
    CONTINUES,
    FUNCTION_WORD,
    STEM,
    join_subwords,
    strip_flags,
)
from fairseq_aggmtl.languages.widths import convert_to_full_width
from fairseq_aggmtl.tokenization.pre_tokenizer import PreTokenizer
from fairseq_aggmtl.tokenization.settings import (
    TokenizerSettings,
    encode_languages,
    format_settings,
    parse_settings,
)
from fairseq_aggmtl.tokenization.subwords import BytePairEncoder, Merge, format_codes, parse_codes
from fairseq_aggmtl.tokenization.truecase import format_truecaser, parse_truecaser, truecase
from fairseq_aggmtl.tokenization.unigram_model import UnigramModel, select_clear_best
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.schema import SchemaError, matches_type

SPECIAL_SYMBOLS = ("<s>", "<pad>", "</s>", "<unk>")  # in fairseq's order
BOS, PAD, EOS, UNK = range(len(SPECIAL_SYMBOLS))

SETTINGS = "text.json"
DICTIONARY = "dict.txt"
TARGET_VOCABULARIES = "output_sets.json"
CODES = "bpe.codes"
TRUECASER = "truecase.txt"
PIPELINE = "pipeline.json"  # of an ExternalTokenizer
FILES = (SETTINGS, DICTIONARY, TARGET_VOCABULARIES, CODES, TRUECASER, PIPELINE)
COUNTS_KEY = "counts"  # in TARGET_VOCABULARIES

_IntegerLists = dict[str, list[int]]


class TokenizerFileError(UserError):
    def __init__(self, file_name: str, reason: str) -> None:
        super().__init__(file_name, reason)
        self.file_name, self.reason = file_name, reason

    def __str__(self) -> str:
        return f"{self.file_name} is damaged ({self.reason}); restore it from a copy"


class Tokenizer:
    """Built from the files' contents, so that a checkpoint can carry them as plain strings.

    ``languages`` are the streams of the languages beside the stemmed one.
    """

    def __init__(self, files: Mapping[str, str], *, ja_dict: str | None = None) -> None:
        """``ja_dict`` overrides the stored location of the MeCab dictionary."""
        self.files = {name: files[name] for name in FILES if name in files}  # names become paths
        self.languages, self.pre_tokenizer, self.mecab_identity = _parse_file(
            files, SETTINGS, parse_settings
        )
        if ja_dict:
            self.pre_tokenizer = replace(self.pre_tokenizer, ja_dict=ja_dict)
        self.symbols = [*SPECIAL_SYMBOLS, *_parse_file(files, DICTIONARY, parse_dictionary_symbols)]
        # The sorted ids of each stream, special symbols included, and any counts of those ids.
        self.target_vocabularies, self._stream_counts = _parse_file(
            files, TARGET_VOCABULARIES, self._parse_target_vocabularies
        )

    @classmethod
    def create(
        cls,
        languages: Sequence[str],
        pre_tokenizer: PreTokenizer,
        dictionary: Sequence[tuple[str, int]],
        target_vocabularies: Mapping[str, Iterable[int]],
        *,
        merges: Sequence[Merge] | None,
        lowercase_words: Mapping[str, Sequence[str]] | None = None,
        stream_counts: Mapping[str, Mapping[int, int]] | None = None,
        mecab_identity: str | None = None,
    ) -> "Tokenizer":
        """A variant among ``languages``, such as zh-Hans, is added to ``pre_tokenizer``.

        ``stream_counts`` has each id's count by stream. It is stored for several languages only.
        """
        streams = tuple(get_language(code).stream for code in languages)
        settings = TokenizerSettings(streams, pre_tokenizer.add_variants(languages), mecab_identity)
        vocabularies: dict[str, Any] = {
            stream: sorted({BOS, PAD, EOS, UNK, *ids})
            for stream, ids in target_vocabularies.items()
        }
        if stream_counts and len(streams) > 1:
            vocabularies[COUNTS_KEY] = {
                stream: [stream_counts[stream].get(index, 0) for index in vocabularies[stream]]
                for stream in (STEMMED_LANGUAGE, *streams)
            }
        files = {
            SETTINGS: format_settings(settings),
            DICTIONARY: "".join(f"{symbol} {count}\n" for symbol, count in dictionary),
            TARGET_VOCABULARIES: json.dumps(vocabularies, separators=(",", ":")) + "\n",
        }
        if merges is not None:
            files[CODES] = format_codes(merges)
        if truecaser := format_truecaser(lowercase_words or {}, streams):
            files[TRUECASER] = truecaser
        return cls(files)

    @functools.cached_property
    def fingerprint(self) -> str:
        """Equal for two tokenizers exactly when their ids mean the same."""
        identity = [
            self.symbols,
            self.target_vocabularies,
            self.mecab_identity,
            encode_languages(self.languages),
            *self.pre_tokenizer.variants,
        ]
        return hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]

    def extends(self, earlier: "Tokenizer") -> bool:
        """Whether this tokenizer has every id of ``earlier`` with the same meaning, and more."""
        return (
            self.is_learned
            and self.fingerprint != earlier.fingerprint
            and self.mecab_identity == earlier.mecab_identity
            and self.symbols[: len(earlier.symbols)] == earlier.symbols
            and set(self.pre_tokenizer.variants) >= set(earlier.pre_tokenizer.variants)
            and all(
                set(self.target_vocabularies.get(stream, ())) >= set(ids)
                for stream, ids in earlier.target_vocabularies.items()
            )
        )

    @property
    def is_learned(self) -> bool:
        """Whether ``aggmtl prepare`` made the dictionary, as opposed to ``fairseq-preprocess``."""
        return self.mecab_identity is not None

    def resolve_language(self, code: str) -> str:
        """The name of the stream for ``code``, which is a language, a variant or a stream."""
        if code in self.target_vocabularies:
            return code
        if not is_language(code):
            known = ", ".join(self.target_vocabularies)
            raise UserError(f"unknown language or task {code!r}; the dictionary is for {known}")
        language = get_language(code)
        if language.stream not in (STEMMED_LANGUAGE, *self.languages):
            streams = ", ".join((STEMMED_LANGUAGE, *self.languages[:-1]))
            raise UserError(f"the dictionary is for {streams} and {self.languages[-1]}, not {code}")
        stored = self.pre_tokenizer.get_language(language.stream)
        if language.is_variant and stored.code != language.code:
            description = (
                f"{stored.name} ({stored.code})"
                if stored.is_variant
                else f"{stored.name} in no fixed script"
            )
            raise UserError(
                f"the dictionary is for {description}, not {code}; use {stored.stream}, or "
                f"prepare the data again with --lang {code}"
            )
        return language.stream

    def detect_language(self, line: str, candidates: Sequence[str]) -> str | None:
        """The one of ``candidates`` that ``line`` is in, or ``None`` if that is uncertain.

        The script decides where it can, and else the probability of the line's subwords.
        """
        possible = find_possible_languages(line, candidates)
        if len(possible) < 2:
            return possible[0] if possible else None
        return select_clear_best({code: self._score_line(line, code) for code in possible})

    def check_language(self, lang: str) -> None:
        """Reject a language that this tokenizer lacks, and another MeCab dictionary."""
        if self.resolve_language(lang) == STEMMED_LANGUAGE and self.mecab_identity:
            identity = self.pre_tokenizer.load_stemmer().identity
            if identity != self.mecab_identity:
                raise UserError(
                    f"the data was prepared with MeCab's {self.mecab_identity}, but "
                    f"{self.pre_tokenizer.ja_dict} is {identity}; name the right one with --ja-dict"
                )

    def encode(self, line: str, lang: str) -> list[int]:
        """The ids of a raw line, without the end of sentence."""
        self.check_language(lang)
        stream = self.resolve_language(lang)
        words = self.pre_tokenizer.analyze(line, stream)[stream]
        return [index for word in words for index in self._encode_word_cached(word, stream)]

    def match_width(self, text: str, stream: str) -> str:
        """Normalized input, with full-width numbers if the model was trained on those.

        That is possible only without ``text_processing``.
        """
        if stream in self._full_width_streams:
            return convert_to_full_width(text, ["numbers"])
        return text

    def decode(self, ids: Iterable[int], stream: str) -> str:
        return self.restore(self.get_subwords(ids), stream)

    def get_subwords(self, ids: Iterable[int]) -> list[str]:
        return [self.symbols[index] for index in ids if index >= UNK]

    def restore(self, subwords: Sequence[str], stream: str) -> str:
        return self.pre_tokenizer.remove_word_spaces(
            self.pre_tokenizer.restore(join_subwords(subwords), stream), stream
        )

    def encode_word(self, word: str, stream: str) -> list[int]:
        """The ids of one of the pre-tokenizer's words, always within the target vocabulary."""
        subword_ids = self._ids_by_stream[stream]
        subwords = []
        for token in truecase(word, self.lowercase_words.get(stream, ())):
            text = strip_flags(token)
            if self._bpe is None or (token.startswith(FUNCTION_WORD) and text in subword_ids):
                subwords.append(text)
            else:
                for subword in self._bpe.split_word(text):
                    subwords += self._bpe.split_until_known(subword, subword_ids)
        return [subword_ids.get(subword, UNK) for subword in subwords]

    def count_ids(self, stream: str) -> dict[int, int]:
        """Without the stream's own counts, those of the dictionary approximate them."""
        ids = self.target_vocabularies[stream]
        if counts := self._stream_counts.get(stream):
            return dict(zip(ids, counts, strict=True))
        totals = self.list_symbol_counts()
        return {index: totals[index] for index in ids}

    def list_symbol_counts(self) -> list[int]:
        """The dictionary's count of each symbol, by id."""
        counts = [int(line.split(" ")[1]) for line in self.files[DICTIONARY].split("\n") if line]
        return [0] * len(SPECIAL_SYMBOLS) + counts

    @functools.cached_property
    def byte_ids(self) -> list[int]:
        byte_subwords = set(BYTE_SUBWORDS)
        return [index for index, symbol in enumerate(self.symbols) if symbol in byte_subwords]

    def _score_line(self, line: str, code: str) -> float:
        stream = self.resolve_language(code)
        model = self._unigram_models[stream]
        return sum(
            model.score_word(strip_flags(word), self._encode_word_cached(word, stream))
            for word in self.pre_tokenizer.analyze(line, stream)[stream]
            if any(map(str.isalpha, word))
        )

    def _parse_target_vocabularies(self, text: str) -> tuple[_IntegerLists, _IntegerLists]:
        vocabularies = json.loads(text)
        counts = vocabularies.pop(COUNTS_KEY, {}) if isinstance(vocabularies, dict) else {}
        streams = (STEMMED_LANGUAGE, *self.languages, STEM)
        is_valid = matches_type([vocabularies, counts], list[_IntegerLists])
        if not is_valid or not all(map(vocabularies.get, streams)):
            raise SchemaError(f"expected a list of ids for each of {', '.join(streams)}")
        return vocabularies, counts

    @functools.cached_property
    def _unigram_models(self) -> dict[str, UnigramModel]:
        return {
            stream: UnigramModel(self.count_ids(stream), has_spaces=get_language(stream).has_spaces)
            for stream in (STEMMED_LANGUAGE, *self.languages)
        }

    @functools.cached_property
    def _full_width_streams(self) -> frozenset[str]:
        if self.pre_tokenizer.text_processing:
            return frozenset()
        streams = []
        for stream in (STEMMED_LANGUAGE, *self.languages):
            counts: Counter[bool] = Counter()  # by whether the number is ASCII
            for index, count in self.count_ids(stream).items():
                if self.symbols[index].isdecimal():
                    counts[self.symbols[index].isascii()] += count
            # The ASCII counts may include those of the other language.
            if 2 * counts[False] > counts[True]:
                streams.append(stream)
        return frozenset(each for each in streams if not get_language(each).has_spaces)

    def __reduce__(self) -> tuple[type["Tokenizer"], tuple[dict[str, str]]]:
        return Tokenizer, (self.files,)  # workers rebuild the tables and caches

    @functools.cached_property
    def _encode_word_cached(self) -> Callable[[str, str], list[int]]:
        return functools.lru_cache(maxsize=1 << 17)(self.encode_word)

    @functools.cached_property
    def _ids_by_stream(self) -> dict[str, dict[str, int]]:
        return {
            stream: {self.symbols[index]: index for index in ids if index > UNK}
            for stream, ids in self.target_vocabularies.items()
        }

    @functools.cached_property
    def lowercase_words(self) -> dict[str, frozenset[str]]:
        """By stream, the words that truecasing lowercases at the start of a sentence."""
        return parse_truecaser(self.files.get(TRUECASER, ""), self.languages)

    @functools.cached_property
    def _bpe(self) -> BytePairEncoder | None:
        if CODES in self.files:
            return BytePairEncoder(parse_codes(self.files[CODES]))
        if any(symbol.endswith(CONTINUES) for symbol in self.symbols):
            raise UserError(
                f"the dictionary has subwords but no codes, so raw text cannot be split; copy "
                f"subword-nmt's codes into the data directory as {CODES} before training"
            )
        return None


def _parse_file[Value](files: Mapping[str, str], name: str, parse: Callable[[str], Value]) -> Value:
    if name not in files:
        raise TokenizerFileError(name, "it is missing")
    try:
        return parse(files[name])
    except ValueError as error:
        raise TokenizerFileError(name, str(error)) from None


def parse_dictionary_symbols(text: str) -> list[str]:
    """The symbols of a dictionary in fairseq's format."""
    return [line.split(" ")[0] for line in text.split("\n") if line]
