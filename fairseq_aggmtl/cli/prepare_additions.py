"""``aggmtl prepare --add`` and ``--add-task``."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

from fairseq_aggmtl.cli.prepare_inputs import SPLITS, Inputs, refuse_flags
from fairseq_aggmtl.cli.stock_task import add_task_stream
from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE, get_language
from fairseq_aggmtl.multitask.user_tasks import check_task_name
from fairseq_aggmtl.preprocessing.add import MAIN_SPLIT, add_corpus
from fairseq_aggmtl.preprocessing.add_task import TaskSummary, add_task
from fairseq_aggmtl.preprocessing.cleaning import CleaningConfig
from fairseq_aggmtl.preprocessing.config import AddConfig
from fairseq_aggmtl.preprocessing.corpus_builder import Summary
from fairseq_aggmtl.preprocessing.hold_out import TEST_SPLITS, HoldOutConfig
from fairseq_aggmtl.readers.errors import MissingLanguageError
from fairseq_aggmtl.storage.data import (
    CorpusRecord,
    DataDirectory,
    Role,
)
from fairseq_aggmtl.storage.fairseq_additions import (
    open_directory_for_adding,
    open_raw_text_directory,
)
from fairseq_aggmtl.storage.fairseq_data import FairseqDirectory
from fairseq_aggmtl.tokenization.tokenizer import Tokenizer
from fairseq_aggmtl.utils.errors import UserError

_ADDED_HOLD_OUT = HoldOutConfig(splits=("dev",), default_percent=10, max_default_size=500)
_NEW_DIRECTORY_FLAGS = ("bpe_merges", "word_vocab", "stem_aware", "tokenized", "no_text_processing")
ADD_FLAGS = ("synthetic_langs", "extend_vocabulary")
TASK_FLAGS = ("task_files", "task_sources")
_CORPUS_FLAGS = (
    "hold_out",
    "style",
    "weight",
    "max_ratio",
    "drop_duplicates",
    "drop_overlap",
    "first",
)


def _open_directory(flags: dict[str, Any], given: Mapping[str, str]) -> DataDirectory:
    option = given.get("add_task", "--add")
    refuse_flags(
        given, _NEW_DIRECTORY_FLAGS, f"{option} keeps the directory's settings; leave out {{flag}}"
    )
    open_directory = open_raw_text_directory if "add_task" in given else open_directory_for_adding
    return open_directory(flags["out"], ja_dict=flags["ja_dict"] if "ja_dict" in given else None)


def _resolve_codes(tokenizer: Tokenizer, codes: Iterable[str]) -> list[str]:
    """The directory's script selects among those that a file offers."""
    streams = map(tokenizer.resolve_language, codes)
    return [tokenizer.pre_tokenizer.get_language(stream).code for stream in streams]


def run_add_corpus(
    flags: dict[str, Any], given: Mapping[str, str], cleaning: CleaningConfig
) -> Summary | None:
    data, inputs = _open_directory(flags, given), Inputs.from_flags(flags)
    option, role = _select_role(inputs, given)
    holds_out = "hold_out" in given and flags["hold_out"] != 0
    config = AddConfig(
        CorpusRecord(role, weight=flags["weight"], style=flags["style"]),
        cleaning,
        tuple(get_language(code).stream for code in flags["synthetic_langs"]),
        replace(_ADDED_HOLD_OUT, size=flags["hold_out"]) if holds_out else None,
        flags["extend_vocabulary"],
    )
    codes = _select_added_languages(flags, data, inputs, role)
    with (
        nullcontext() if flags["langs"] or role != "train" else _suggest_new_language(data, inputs)
    ):
        sources = {MAIN_SPLIT: inputs.build_readers(option, codes)}
        if role == "train":
            codes = [readers[0].langs[-1] for readers in sources[MAIN_SPLIT].values()]
            sources |= {split: inputs.build_readers(split, codes) for split in TEST_SPLITS}
        return add_corpus(data, flags["add"], sources, config, workers=flags["workers"])


def _select_role(inputs: Inputs, given: Mapping[str, str]) -> tuple[str, Role]:
    """The option that has the corpus itself, and the corpus's role."""
    options = [option for option, paths in inputs.given.items() if paths]
    if not options or (len(options) > 1 and (options[0] != "train" or "mono" in options)):
        raise UserError(
            "--add takes exactly one of --train, --mono and --test; "
            "--train may have its own --dev and --test"
        )
    if options[0] != "train":
        refuse_flags(given, ["synthetic_langs", "hold_out"], "{flag} needs --train")
        if options[0] == "mono":
            return "mono", "mono"
        refuse_flags(given, ["extend_vocabulary"], "test text adds no symbol; leave out {flag}")
        return options[0], "test"
    if "synthetic_langs" not in given:
        return "train", "train"
    message = "dev and test text must be real; leave out {flag} or --synthetic-lang"
    refuse_flags(given, ["dev", "test", "hold_out"], message)
    return "train", "synthetic"


@contextmanager
def _suggest_new_language(data: DataDirectory, inputs: Inputs) -> Iterator[None]:
    try:
        yield
    except MissingLanguageError as error:
        try:
            langs = [
                code for code in inputs.detect_languages() if code not in data.tokenizer.languages
            ]
        except UserError:
            raise error from None
        if not (langs and data.tokenizer.is_learned):
            raise
        raise UserError(
            f"the --train corpus has {', '.join(langs)}, which {data.path} lacks; to add that "
            f"language to it, repeat the command with --lang {','.join(langs)}"
        ) from None


def _select_added_languages(
    flags: dict[str, Any], data: DataDirectory, inputs: Inputs, role: Role
) -> list[str]:
    """The codes to read, which for a parallel corpus exclude the stemmed language."""
    tokenizer, codes = data.tokenizer, flags["langs"]
    if role == "mono":
        if len(codes) > 1:
            raise UserError("--mono takes one --lang, the language of its text")
        candidates = [STEMMED_LANGUAGE, *tokenizer.languages]
        return _resolve_codes(tokenizer, codes or [inputs.detect_mono_language(candidates)])
    codes = [code for code in codes if code != STEMMED_LANGUAGE]
    if (synthetic := flags["synthetic_langs"]) not in ([], [STEMMED_LANGUAGE]):
        streams = {get_language(code).stream for code in synthetic}
        if STEMMED_LANGUAGE in streams or any(get_language(c).stream not in streams for c in codes):
            raise UserError(
                f"--synthetic-lang {','.join(synthetic)} must name one side of each pair: "
                f"{STEMMED_LANGUAGE}, or else every language of --lang"
            )
        codes = codes or synthetic
    # Real pairs can bring a language that the directory lacks.
    is_extensible = role == "train" and tokenizer.is_learned
    is_extensible &= flags["extend_vocabulary"] is not False
    return [
        code
        if is_extensible and get_language(code).stream not in tokenizer.languages
        else _resolve_codes(tokenizer, [code])[0]
        for code in codes or tokenizer.languages
    ]


def run_add_task(
    flags: dict[str, Any], given: Mapping[str, str], cleaning: CleaningConfig
) -> list[TaskSummary]:
    name = flags["add_task"]
    refuse_flags(
        given, ("add", *ADD_FLAGS, *_CORPUS_FLAGS), "--add-task stores no corpus; leave out {flag}"
    )
    check_task_name(name)
    data, inputs = _open_directory(flags, given), Inputs.from_flags(flags)
    tokenizer, task_files = data.tokenizer, flags["task_files"]
    source_langs = [*map(tokenizer.resolve_language, flags["task_sources"] or [STEMMED_LANGUAGE])]
    has_corpus = any(inputs.given.values())
    if isinstance(data, FairseqDirectory):  # whose splits have every line, so it needs no corpus
        by_split = {split: [path] for split, path in zip(SPLITS, task_files, strict=False)}
        add_task_stream(
            data,
            name,
            source_langs,
            inputs.given if has_corpus else by_split,
            task_files,
            checks_lengths=cleaning.content_filters,
            workers=flags["workers"],
        )
        return []
    if not has_corpus:
        raise UserError("--add-task needs the corpus that its file is aligned with, as --train")
    codes = [code for code in flags["langs"] if code != STEMMED_LANGUAGE] or tokenizer.languages
    sources = inputs.list_annotated_sources(name, task_files, _resolve_codes(tokenizer, codes))
    return add_task(data, name, source_langs, sources, cleaning, workers=flags["workers"])
