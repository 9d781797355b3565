"""A tokenizer's settings, and their stored form in ``text.json``."""

import json
from collections.abc import Sequence
from types import SimpleNamespace
from typing import NamedTuple

from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE, list_language_codes
from fairseq_aggmtl.languages.widths import WidthClass
from fairseq_aggmtl.tokenization.pre_tokenizer import PreTokenizer
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.schema import Field, Schema, SchemaError

_PRE_TOKENIZER_SCHEMA = Schema(
    Field("ja_dict", "ja_dict", str),
    Field("tokenized", "tokenized", list[str]),
    Field("stem_aware", "stem_aware", bool),
    Field("truecase", "truecase", bool),
    Field("variants", "variants", list[str], required=False),
    Field("text_processing", "text_processing", bool, required=False),
    Field("full_width", "full_width", dict[str, list[WidthClass]], required=False),
)
_SCHEMA = Schema(
    Field("lang", "languages", str | list[str]),
    Field("analyser", "pre_tokenizer", _PRE_TOKENIZER_SCHEMA),
    Field("mecab_dictionary", "mecab_identity", str | None),
)


class TokenizerSettings(NamedTuple):
    languages: tuple[str, ...]  # the streams of the languages beside the stemmed one
    pre_tokenizer: PreTokenizer
    mecab_identity: str | None  # None for a dictionary of fairseq-preprocess


def format_settings(settings: TokenizerSettings) -> str:
    values = settings._asdict() | {"languages": encode_languages(settings.languages)}
    record = _SCHEMA.encode_object(SimpleNamespace(**values))
    for field in _PRE_TOKENIZER_SCHEMA.fields:
        if not (field.required or record["analyser"][field.key]):
            del record["analyser"][field.key]  # as in format 1
    return json.dumps(record, ensure_ascii=False, indent=2) + "\n"


def parse_settings(text: str) -> TokenizerSettings:
    values = _SCHEMA.decode_record(json.loads(text))
    stored = values["languages"]
    languages = (stored,) if isinstance(stored, str) else tuple(stored)
    if not languages or len({STEMMED_LANGUAGE, *languages}) <= len(languages):
        raise SchemaError(f"invalid value {stored!r} for key 'lang'")
    pre_tokenizer = PreTokenizer(**values["pre_tokenizer"])
    for code in (*languages, *pre_tokenizer.variants):
        if code not in list_language_codes():
            raise UserError(f"the dictionary is for an unknown language, {code!r}")
    return TokenizerSettings(languages, pre_tokenizer, values["mecab_identity"])


def encode_languages(streams: Sequence[str]) -> str | list[str]:
    """One language is stored as a string, as in format 1."""
    return streams[0] if len(streams) == 1 else list(streams)
