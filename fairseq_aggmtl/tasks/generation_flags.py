"""Validates the flags of ``fairseq-generate`` and ``fairseq-interactive`` as they are parsed."""

import argparse
import ast
import math
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fairseq.dataclass.configs import GenerationConfig

from fairseq_aggmtl.languages.registry import get_language, is_language
from fairseq_aggmtl.search.settings import MAX_BEAM, RANGES, DecodingConfig, Range
from fairseq_aggmtl.tasks.scorer import SCORER
from fairseq_aggmtl.utils.errors import UserError

# Each table is keyed by argparse destination. A flag that is in none of them is refused.
_UNCONSTRAINED = """
    user_dir task data source_lang target_lang style ja_dict path checkpoint_suffix model_overrides
    tokenizer moses_no_dash_splits moses_no_escape post_process bpe bpe_codes bpe_separator
    sentencepiece_model sentencepiece_enable_sampling sentencepiece_alpha
    skip_invalid_size_inputs_valid_test cpu fp16 memory_efficient_fp16
    unnormalized match_source_len sampling print_alignment retain_dropout retain_dropout_modules
    stopping_rule no_seed_provided no_beamable_mm no_early_stop sacrebleu
    no_progress_bar log_format num_workers data_buffer_size required_batch_size_multiple
""".split()
_GENERATE_ONLY = """
    gen_subset num_shards shard_id results_path quiet score_reference prefix_size
    scoring sacrebleu_tokenizer sacrebleu_lowercase sacrebleu_char_level
""".split()
_INTERACTIVE_ONLY = ["no_text_processing", "input", "buffer_size", "constraints"]
_POSITIVE = Range(1, 2**31, is_integer=True)
_RANGES = {
    "beam": RANGES["beam"],
    "nbest": RANGES["nbest"],
    "lenpen": RANGES["length_penalty"],
    "max_len_a": RANGES["max_len_a"],
    "max_len_b": RANGES["max_len_b"],
    "min_len": RANGES["min_len"],
    "unkpen": RANGES["unk_penalty"],
    "temperature": RANGES["temperature"],
    "sampling_topk": RANGES["top_k"],
    "sampling_topp": RANGES["top_p"],
    "seed": Range(0, 2**32 - 1, is_integer=True),  # numpy.random.seed
    "prefix_size": RANGES["min_len"],
    "no_repeat_ngram_size": RANGES["min_len"],
    "diverse_beam_groups": Range(1, MAX_BEAM, is_integer=True),
    "diverse_beam_strength": Range(0, 1000),
    "diversity_rate": Range(0, 1000),
    **dict.fromkeys(("max_tokens", "batch_size", "num_shards", "log_interval"), _POSITIVE),
}
_REFUSAL_REASONS = {
    "replace_unk": "it needs fairseq's raw dataset format and word-level alignments",
    "lm_path": "a language model's dictionary lacks this model's tags",
    "distributed_world_size": "use --num-shards and --shard-id with fairseq-generate",
    "bf16": "fairseq decodes in bfloat16 only on a TPU",
    **dict.fromkeys(_GENERATE_ONLY, "only fairseq-generate implements it"),
    **dict.fromkeys(_INTERACTIVE_ONLY, "only fairseq-interactive implements it"),
}
_SEARCH_STRATEGIES = (
    "score_reference",
    "sampling",
    "diverse_beam_groups",
    "diversity_rate",
    "match_source_len",
    "constraints",
)


class _Rule(NamedTuple):
    is_violated: Callable[[Any], Any]
    message: str  # formatted with the parsed arguments


_RULES = (
    _Rule(lambda a: not a.path, "--path is required; pass a checkpoint file"),
    _Rule(
        lambda a: a.sampling and a.nbest != a.beam,
        "--sampling requires --nbest ({nbest}) to equal --beam ({beam})",
    ),
    _Rule(
        lambda a: not a.sampling and max(a.sampling_topk, a.sampling_topp) > 0,
        "--sampling-topk and --sampling-topp require --sampling",
    ),
    _Rule(
        lambda a: a.diverse_beam_groups > 0 and a.beam % a.diverse_beam_groups,
        "--beam {beam} must be divisible by --diverse-beam-groups {diverse_beam_groups}",
    ),
    _Rule(
        lambda a: not a.max_len_a and a.min_len > a.max_len_b,
        "--min-len {min_len} exceeds --max-len-b {max_len_b}",
    ),
    _Rule(
        lambda a: a.prefix_size and (a.score_reference or a.match_source_len),
        "--prefix-size cannot be combined with --score-reference or --match-source-len",
    ),
    _Rule(
        lambda a: a.retain_dropout_modules and not a.retain_dropout,
        "--retain-dropout-modules requires --retain-dropout",
    ),
    _Rule(
        lambda a: a.print_alignment == "soft" and (a.score_reference or hasattr(a, "input")),
        "--print-alignment soft requires fairseq-generate without --score-reference; use hard",
    ),
    _Rule(
        lambda a: a.scoring not in (SCORER, "sacrebleu", "chrf"),
        f"--scoring {{scoring}} is not supported; use {SCORER} (the default), sacrebleu or chrf",
    ),
    _Rule(
        lambda a: getattr(a, "sacrebleu_tokenizer", "") == "13a" and _lacks_spaces(a.target_lang),
        "--scoring sacrebleu cannot tokenize {target_lang} with its default tokenizer, 13a; "
        "remove --scoring, or pass --sacrebleu-tokenizer",
    ),
    _Rule(
        lambda a: (a.batch_size or 0) > max(getattr(a, "buffer_size", math.inf), 1),
        "--batch-size {batch_size} requires a --buffer-size of at least {batch_size}",
    ),
    _Rule(
        lambda a: getattr(a, "input", "-") != "-" and not _is_readable(a.input),
        "--input {input} is not a readable UTF-8 file",
    ),
    _Rule(
        lambda a: a.results_path and not _is_writable_directory(a.results_path),
        "--results-path {results_path} is not a writable directory",
    ),
    _Rule(
        lambda a: not _is_dict_literal(a.model_overrides),
        "--model-overrides must be a Python dict literal, not {model_overrides!r}",
    ),
)


def install_validation(parser: argparse.ArgumentParser) -> None:
    """Validate on parsing, since fairseq asserts on some flags before it sets up the task."""
    # sacrebleu only disables fairseq's warning that BLEU is computed on subwords.
    parser.set_defaults(scoring=SCORER, sacrebleu=True, max_len_a=None, max_len_b=None)
    parse = parser.parse_known_args

    def parse_and_validate(argv: Sequence[str] | None = None, namespace: Any = None) -> Any:
        args, unknown = parse(argv, namespace)
        given_flags = {each.partition("=")[0] for each in (sys.argv[1:] if argv is None else argv)}
        changed = {
            action.dest: flag
            for action in parser._actions
            for flag in given_flags.intersection(action.option_strings)
            if getattr(args, action.dest, None) != action.default
        }
        vars(args).update(resolve_max_length(args.max_len_a, args.max_len_b))
        _validate_flags(args, changed)
        return args, unknown

    vars(parser)["parse_known_args"] = parse_and_validate


def resolve_max_length(max_len_a: float | None, max_len_b: int | None) -> dict[str, Any]:
    """If either term is given, the other has fairseq's default, so the flag means the same."""
    terms = {"max_len_a": max_len_a, "max_len_b": max_len_b}
    defaults = DecodingConfig if max_len_a is None and max_len_b is None else GenerationConfig
    return {name: getattr(defaults, name) if term is None else term for name, term in terms.items()}


def _validate_flags(args: argparse.Namespace, changed: dict[str, str]) -> None:
    """``changed`` maps the destination of each non-default option to the flag as it was typed."""
    own_flags, other_flags = _GENERATE_ONLY, _INTERACTIVE_ONLY
    if hasattr(args, "input"):  # fairseq-interactive
        own_flags, other_flags = other_flags, own_flags
    supported = {*_UNCONSTRAINED, *_RANGES, *own_flags} - {*other_flags}
    for name, flag in changed.items():
        if name not in supported:
            reason = _REFUSAL_REASONS.get(name, "it has no effect on decoding with this task")
            raise UserError(f"{flag} is not supported: {reason}; remove the flag")
        if name in _RANGES:
            _RANGES[name].check_value(getattr(args, name), flag)
    strategies = [changed[name] for name in _SEARCH_STRATEGIES if name in changed]
    if len(strategies) > 1:
        raise UserError(f"{' and '.join(strategies)} cannot be combined; pass one of them")
    for rule in _RULES:
        if rule.is_violated(args):
            raise UserError(rule.message.format(**vars(args)))


def _lacks_spaces(code: str | None) -> bool:
    return is_language(str(code)) and not get_language(str(code)).has_spaces


def _is_readable(path: str) -> bool:
    try:
        if not Path(path).is_fifo() and not Path(path).is_char_device():  # reading consumes them
            with open(path, encoding="utf-8") as file:
                while file.read(1 << 20):
                    pass
    except (OSError, UnicodeError):
        return False
    return True


def _is_writable_directory(path: str) -> bool:
    directory = Path(path).absolute()
    existing = next(each for each in (directory, *directory.parents) if each.exists())
    return existing.is_dir() and os.access(existing, os.W_OK)


def _is_dict_literal(text: str) -> bool:
    try:
        return isinstance(ast.literal_eval(text), dict)
    except (SyntaxError, ValueError, TypeError):
        return False
