"""Moses tokens, marked where needed so that the spaces can be restored."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fairseq_aggmtl.languages.tokens import JOIN, LOWER, SPACE, escape, normalize_line, unescape


@dataclass(frozen=True)
class SpacingRule:
    """Where a language's ordinary spelling has no space between two Moses tokens."""

    no_space_before: frozenset[str]
    no_space_after: frozenset[str]
    symmetric_quotes: frozenset[str]  # the same character opens and closes
    clitics: frozenset[str] = frozenset()  # attached to a preceding ’
    has_elision: bool = False  # Moses leaves the apostrophe on the left word: l' homme

    def predict_spaces(self, words: Sequence[str]) -> list[bool]:
        """For each word, whether a space precedes it."""
        spaces = []
        open_quotes: set[str] = set()
        is_attached = True
        for index, word in enumerate(words):
            if word in self.symmetric_quotes:
                is_opening = word not in open_quotes and (index == 0 or word in words[index + 1 :])
                (open_quotes.add if is_opening else open_quotes.discard)(word)
                spaces.append(is_opening and not is_attached)
                is_attached = is_opening
                continue
            if is_attached or word in self.no_space_before or word[0] == "'":
                spaces.append(False)
            else:
                spaces.append(word not in self.clitics or words[index - 1] != "’")
            is_attached = word in self.no_space_after or (self.has_elision and word[-1] == "'")
        return spaces


@dataclass(frozen=True)
class MosesTokenizer:
    code: str  # sacremoses's code of the language
    spacing: SpacingRule

    def tokenize(self, line: str) -> list[str]:
        chunks = normalize_line(line).split()
        words: list[str] = []
        spaces: list[bool] = []
        for index, chunk in enumerate(chunks, start=1):
            if chunk.isascii() and chunk.isalnum():
                words.append(chunk)
                spaces.append(index > 1)
            else:
                following = chunks[index][0] if index < len(chunks) and "." in chunk else "A"
                parts = _split_chunk(self.code, chunk, _classify_character(following))
                words += parts
                spaces += [index > 1] + [False] * (len(parts) - 1)
        expected_spaces = self.spacing.predict_spaces(words)
        if spaces == expected_spaces:
            return words
        tokens = []
        for word, has_space, expected in zip(words, spaces, expected_spaces, strict=True):
            if has_space != expected:
                tokens.append(SPACE if has_space else JOIN)
            tokens.append(word)
        return tokens

    def detokenize(self, tokens: Sequence[str]) -> str:
        tokens = [token for token in tokens if token != LOWER]
        words = [token for token in tokens if token not in (SPACE, JOIN)]
        expected_spaces = iter(self.spacing.predict_spaces(words))
        parts = []
        mark = None
        for token in tokens:
            if token in (SPACE, JOIN):
                mark = token
                continue
            expected = next(expected_spaces)
            parts.append(" " + token if (mark == SPACE if mark else expected) else token)
            mark = None
        return normalize_line(unescape("".join(parts)))


def _classify_character(character: str) -> str:
    """Moses looks past a space only for a lowercase letter or a digit after a full stop."""
    return "a" if character.islower() else "0" if "0" <= character <= "9" else "A"


@functools.lru_cache(maxsize=1 << 17)
def _split_chunk(code: str, chunk: str, following: str) -> tuple[str, ...]:
    """Moses on one space-delimited chunk. Chunks repeat, so this is far faster than whole lines."""
    parts = load_moses(code).tokenize(f"x {chunk} {following}", escape=False)[1:-1]
    if "".join(parts) != chunk:  # Moses deletes control characters and rewrites "DOTMULTI"
        parts = [chunk]
    return tuple(map(escape, parts))


@functools.cache
def load_moses(code: str) -> Any:
    import sacremoses  # slow to import, and detokenizing does not need it

    moses = sacremoses.MosesTokenizer(code)
    # Its own versions build a set of all letters on each call.
    lowercase, letters = frozenset(moses.IsLower), frozenset(moses.IsAlpha)
    moses.islower = lowercase.issuperset
    moses.isanyalpha = lambda text: not letters.isdisjoint(text)
    return moses
