"""Every flag of fairseq-generate and fairseq-interactive works or is refused while parsing."""

import shlex
import sys
from unittest import mock

import pytest
from fairseq import options

from fairseq_aggmtl import UserError
from fairseq_aggmtl.storage.data import read_data_directory
from fairseq_aggmtl.tasks import generation_flags
from tests import toy
from tests.commands import PLUGIN, fairseq, generate, parse_output_lines


def build_parser(interactive):
    with mock.patch.object(sys, "argv", ["generate"]):
        return options.get_generation_parser(interactive)


def parse_flags(flags, *, interactive=False):
    arguments = ["data", *PLUGIN, "--path", "model.pt", *shlex.split(flags)]
    return options.parse_args_and_arch(build_parser(interactive), arguments)


def count_tokens(output, kind="H"):
    return [len(line.split()) for line in parse_output_lines(output, kind).values()]


@pytest.mark.parametrize(
    "interactive, flags, message",
    [
        (False, "--replace-unk", "--replace-unk is not supported"),
        (False, "--constraints", "only fairseq-interactive"),
        (False, "--lm-path lm.pt", "--lm-path is not supported"),
        (False, "--print-step", "--print-step is not supported"),
        (False, "--no-style-tag", "--no-style-tag is not supported"),
        (False, "--distributed-world-size=2", "use --num-shards"),
        (False, "--beam 100000", "--beam must be an integer from 1 to 1,000, not 100000"),
        (False, "--lenpen nan", "--lenpen must be a number"),
        (False, "--unkpen=-inf", "--unkpen must be a number"),
        (False, "--max-len-a inf", "--max-len-a must be a number"),
        (False, "--batch-size 0", "--batch-size must be an integer"),
        (False, "--sampling", r"--nbest \(1\) to equal --beam \(5\)"),
        (False, "--sampling-topk 3", "require --sampling"),
        (False, "--diverse-beam-groups 2", "divisible"),
        (False, "--diversity-rate 1 --match-source-len", "cannot be combined"),
        (False, "--max-len-b 5 --min-len 6", "--min-len 6 exceeds --max-len-b 5"),
        (False, "--scoring bleu", "--scoring bleu is not supported"),
        (False, "--scoring sacrebleu -t ja", "--sacrebleu-tokenizer"),
        (False, "--model-overrides dropout=0", "dict literal"),
        (False, "--results-path /dev/null/results", "not a writable directory"),
        (True, "--score-reference", "only fairseq-generate"),
        (True, "--print-alignment soft", "use hard"),
        (True, "--batch-size 8", "--buffer-size of at least 8"),
        (True, "--input missing.txt", "not a readable UTF-8 file"),
    ],
)
def test_invalid_flags_are_refused_while_parsing(interactive, flags, message):
    with pytest.raises(UserError, match=message):
        parse_flags(flags, interactive=interactive)


def test_every_table_entry_is_a_fairseq_option():
    names = set()
    for flags in (
        "--tokenizer moses --bpe subword_nmt --bpe-codes codes --scoring sacrebleu",
        "--bpe sentencepiece --sentencepiece-model spm.model --stopping-rule exact",
    ):
        names |= vars(parse_flags(flags)).keys()
    names |= vars(parse_flags("", interactive=True)).keys()
    tables = generation_flags._UNCONSTRAINED, generation_flags._RANGES
    assert set(generation_flags._REFUSAL_REASONS).union(*tables) <= names


@pytest.mark.parametrize(
    "flags, expected", [("", (2, 20)), ("--max-len-b 5", (0, 5)), ("--max-len-a 1.5", (1.5, 200))]
)
def test_one_length_term_leaves_the_other_at_fairseqs_default(flags, expected):
    args = parse_flags(flags)
    assert (args.max_len_a, args.max_len_b) == expected


def test_the_stopping_rule_reaches_the_search(data, weak_run):
    def sum_lengths(*flags):
        paths = [weak_run / "checkpoint_last.pt"]
        return sum(count_tokens(generate(data, paths, "-t", "en", "--lenpen", 3, *flags)))

    assert sum_lengths("--stopping-rule", "fairseq") < sum_lengths()


def test_length_flags_count_as_in_fairseq(data, run):
    def generate_lengths(*flags):
        return count_tokens(generate(data, [run / "checkpoint_last.pt"], "-t", "en", *flags))

    assert set(generate_lengths("--max-len-b", 5, "--beam", 1)) == {5}
    assert set(generate_lengths("--min-len", 50, "--no-repeat-ngram-size", 9, "--beam", 1)) == {50}
    tokenizer = read_data_directory(data).tokenizer
    expected = [len(tokenizer.encode(line, "ja")) + 1 for line in toy.get_lines("test", "ja")]
    assert generate_lengths("--match-source-len") == expected  # fairseq counts the end of sentence


def test_constraints_are_met_even_beyond_the_length_limit(data, run, tmp_path):
    source, phrase = toy.get_lines("test", "ja")[0], " ".join(["old desk"] * 14)
    path = toy.write_lines(tmp_path / "input", [f"{source}\t\tzebra", f"猫\t{phrase}"])
    flags = ["--path", run / "checkpoint_last.pt", "-t", "en", "--input", path, "--beam", 2]
    flags += ["--constraints", "unordered", "--print-alignment"]
    first, second = parse_output_lines(fairseq("interactive", data, *PLUGIN, *flags)[0]).values()
    assert "zebra" in first.lower() and phrase in second.lower()


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--tokenizer", "moses"], "stores its own tokenizer"),
        (["--post-process", "words"], "--post-process words is not supported"),
        (["--model-overrides", "{'encoder_ffn_embed_dim': 8}"], "size mismatch"),
    ],
)
def test_flags_that_contradict_the_data_or_model_are_refused(data, run, flags, message):
    with pytest.raises(UserError, match=message):
        generate(data, [run / "checkpoint_last.pt"], "-t", "en", *flags)
