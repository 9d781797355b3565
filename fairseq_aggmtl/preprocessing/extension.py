"""Extending the vocabulary of a data directory for the text that is added to it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from fairseq_aggmtl.languages.registry import is_language
from fairseq_aggmtl.preprocessing.words import WordStream, count_words
from fairseq_aggmtl.storage.data import DataDirectory
from fairseq_aggmtl.storage.manifest import read_tokenizer, replace_tokenizer
from fairseq_aggmtl.tokenization.extend_vocabulary import extend_tokenizer
from fairseq_aggmtl.tokenization.pre_tokenizer import PreTokenizer
from fairseq_aggmtl.tokenization.tokenizer import DICTIONARY, Tokenizer
from fairseq_aggmtl.utils.atomic import lock_path
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.progress import print_note

MAX_BYTE_SHARE = 0.02  # of one stream's tokens


def needs_extension(tokenizer: Tokenizer, streams: Mapping[str, WordStream], workers: int) -> bool:
    counts = (each.encode_words(name, tokenizer, workers)[1] for name, each in streams.items())
    return any(each.bytes > MAX_BYTE_SHARE * each.tokens for each in counts)


def extend_vocabulary(
    data: DataDirectory,
    corpus_streams: Sequence[Mapping[str, WordStream]],
    pre_tokenizer: PreTokenizer,
) -> Tokenizer:
    """Store a tokenizer that has the symbols of ``corpus_streams``, and return it."""
    if not data.tokenizer.is_learned:
        raise UserError(
            f"the dictionary of {data.path} is from fairseq-preprocess, and cannot be extended; "
            "pass --no-extend-vocabulary"
        )
    with lock_path(data.path / DICTIONARY, wait=True):
        stored = read_tokenizer(data.path)  # another command may have extended it
        word_counts = count_words(corpus_streams)
        new_languages = [
            name
            for name in word_counts
            if is_language(name) and name not in stored.target_vocabularies
        ]
        settings = replace(
            stored.pre_tokenizer.add_variants(pre_tokenizer.variants),
            full_width={**pre_tokenizer.full_width, **stored.pre_tokenizer.full_width},
        )
        extended = extend_tokenizer(
            stored, word_counts, new_languages=new_languages, pre_tokenizer=settings
        )
        if extended is not stored:
            replace_tokenizer(data.path, extended)
            print_note(
                f"extended the vocabulary of {data.path} from {len(stored.symbols):,} to "
                f"{len(extended.symbols):,} symbols; existing runs keep their own"
            )
    return extended
