"""Rewrites the training flags of ``--task translation`` as those of this task."""

import argparse
import json
import sys
from collections.abc import Sequence
from typing import Any

from fairseq_aggmtl.storage.fairseq_data import find_language
from fairseq_aggmtl.utils.errors import UserError

# Dev BLEU is always computed, and neither padding nor bucketing changes a Transformer's result.
_IGNORED_SWITCHES = ("--eval-bleu", "--eval-bleu-print-samples")
_IGNORED_OPTIONS = ("--eval-bleu-detok-args", "--left-pad-source", "--num-batch-buckets")
_REFUSAL_REASONS = {
    "--eval-tokenized-bleu": "dev BLEU is always sacreBLEU's, on detokenized text; leave it out",
    "--upsample-primary": "give each corpus its weight, such as --corpora train=2,train1",
    "--truncate-source": "pairs over the model's limit are left out of training; leave it out",
    "--load-alignments": "this task reads no alignments; leave it out",
    "--left-pad-target": "targets are padded on the right; leave it out",
}


def accept_translation_flags(parser: argparse.ArgumentParser) -> None:
    parse = parser.parse_known_args

    def parse_rewritten(argv: Sequence[str] | None = None, namespace: Any = None) -> Any:
        return parse(rewrite_translation_flags(sys.argv[1:] if argv is None else argv), namespace)

    vars(parser)["parse_known_args"] = parse_rewritten


def rewrite_translation_flags(argv: Sequence[str]) -> list[str]:
    """The replacements come first, so that this task's own flags override them."""
    for flag in (argument.partition("=")[0] for argument in argv):
        if reason := _REFUSAL_REASONS.get(flag):
            raise UserError(f"{flag} is not supported: {reason}")
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--source-lang", "-s")
    parser.add_argument("--target-lang", "-t")
    parser.add_argument("--eval-bleu-args", default="{}")
    parser.add_argument("--eval-bleu-detok", default="space")
    parser.add_argument("--eval-bleu-remove-bpe", nargs="?", const="subword_nmt")
    for flag in _IGNORED_SWITCHES:
        parser.add_argument(flag, action="store_true")
    for flag in _IGNORED_OPTIONS:
        parser.add_argument(flag, nargs="?")
    args, other_arguments = parser.parse_known_args(argv)

    replacements = {
        "--eval-beam": _parse_beam(args.eval_bleu_args),
        "--tokenizer": args.eval_bleu_detok if args.eval_bleu_detok != "space" else None,
        "--post-process": args.eval_bleu_remove_bpe,
    }
    names = (args.source_lang, args.target_lang)
    if all(names):
        replacements["--directions"] = "-".join(find_language(name) or name for name in names)
    else:  # the flag rules refuse one without the other
        replacements |= {"--source-lang": args.source_lang, "--target-lang": args.target_lang}
    return [*(f"{flag}={value}" for flag, value in replacements.items() if value), *other_arguments]


def _parse_beam(eval_bleu_args: str) -> Any:
    try:
        return dict(json.loads(eval_bleu_args)).get("beam")
    except (TypeError, ValueError):
        raise UserError(f"--eval-bleu-args must be a JSON object, not {eval_bleu_args}") from None
