"""BLEU on fairseq-preprocess directories. The oracle is sacreBLEU on independently decoded text."""

import io
import json
import re
import shutil
from types import SimpleNamespace

import pytest
import sacrebleu
import sentencepiece
import torch
from fairseq.models.transformer import TransformerModel
from sacremoses import MosesDetokenizer, MosesTokenizer
from subword_nmt import apply_bpe, learn_bpe

from fairseq_aggmtl import Translator, UserError, tokenize
from fairseq_aggmtl.storage.encoding_flags import EncodingFlags
from fairseq_aggmtl.storage.fairseq_corpus import sample_sentences
from fairseq_aggmtl.storage.fairseq_data import read_fairseq_directory
from fairseq_aggmtl.storage.fairseq_encoding import apply_encoding_flags, has_external_encoding
from fairseq_aggmtl.storage.run import read_history
from fairseq_aggmtl.tasks.scorer import DetokenizedScorer
from fairseq_aggmtl.tasks.text_encoding import create_text_encoding
from tests import toy
from tests.commands import PLUGIN, aggmtl, fairseq, generate, parse_output_lines, setup_task, train

SPLITS = {"train": "train", "valid": "dev", "test": "test"}
TRAINING = ["--aux-tasks", "none", "--lr", 0.01, "--max-update", 48, "--dropout", 0]
TRAINING += ["--validate-interval", 99, "--save-interval", 99]


def read_raw_lines(split, lang):
    """The toy corpus, with hyphens and quotation marks that Moses escapes."""
    lines = toy.get_lines(SPLITS[split], lang)
    return [line.replace("red", "blood-red").replace("box", '"box"') for line in lines]


def build_subword_nmt(directory, tokenize_line):
    lines = [
        tokenize_line(line, lang) for lang in ("ja", "en") for line in read_raw_lines("train", lang)
    ]
    with (directory / "codes").open("w", encoding="utf-8") as file:
        learn_bpe.learn_bpe(io.StringIO("\n".join(lines)), file, 50)
    with (directory / "codes").open(encoding="utf-8") as file:
        bpe = apply_bpe.BPE(file)
    return lambda line, lang: bpe.process_line(tokenize_line(line, lang))


def tokenize_natively(line, lang):
    return " ".join(tokenize(line, lang))


def build_moses(directory):
    moses, detokenizer = MosesTokenizer("en"), MosesDetokenizer("en")

    def tokenize_line(line, lang):
        if lang == "ja":
            return tokenize_natively(line, lang)
        return moses.tokenize(line, aggressive_dash_splits=True, return_str=True)

    def decode_line(line, lang):
        tokens = f"{line} ".replace("@@ ", "").split()
        return "".join(tokens) if lang == "ja" else detokenizer.detokenize(tokens)

    flags = ["--tokenizer", "moses", "--bpe", "subword_nmt", "--bpe-codes", directory / "codes"]
    return build_subword_nmt(directory, tokenize_line), decode_line, flags


def build_sentencepiece(directory):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(read_raw_lines("train", "ja") + read_raw_lines("train", "en")),
        model_prefix=directory / "spm",
        model_type="bpe",
        vocab_size=150,
        character_coverage=1.0,
        minloglevel=2,
    )
    model = sentencepiece.SentencePieceProcessor(str(directory / "spm.model"))
    return (
        lambda line, lang: " ".join(model.encode(line, out_type=str)),
        lambda line, lang: model.decode(line.split()),
        ["--bpe", "sentencepiece", "--sentencepiece-model", directory / "spm.model"],
    )


def binarize(directory, encode_line):
    for split in SPLITS:
        for lang in ("ja", "en"):
            lines = [encode_line(line, lang) for line in read_raw_lines(split, lang)]
            toy.write_lines(directory / f"{split}.{lang}", lines)
    prefixes = [f"--{split}pref={directory / split}" for split in SPLITS]
    data = directory / "data"
    fairseq(
        "preprocess", "-s", "ja", "-t", "en", "--joined-dictionary", *prefixes, "--destdir", data
    )
    return data


def add_raw_text(data, split):
    for lang in ("ja", "en"):
        toy.write_lines(data / f"{split}.{lang}.txt", read_raw_lines(split, lang))


def parse_bleu(output):
    match = re.search(r"BLEU = ([\d.]+)", output)
    return match and float(match[1])


def compute_bleu(hypotheses, references, lang):
    tokenizer = "ja-mecab" if lang == "ja" else "13a"
    return sacrebleu.corpus_bleu(hypotheses, [references], tokenize=tokenizer).score


def train_pipeline(directory, build_encoding, *build_training_flags):
    encode_line, decode_line, flags = build_encoding(directory)
    data, run = binarize(directory, encode_line), directory / "run"
    train(data, run, *TRAINING, *(build_training_flags or flags))

    def generate_output(lang, *extra_flags, data=data):
        return generate(data, [run / "checkpoint_last.pt"], "-t", lang, "--beam", 1, *extra_flags)

    return SimpleNamespace(
        data=data, run=run, flags=flags, decode_line=decode_line, generate_output=generate_output
    )


@pytest.fixture(scope="module")
def moses(tmp_path_factory):
    return train_pipeline(tmp_path_factory.mktemp("moses"), build_moses)


@pytest.fixture(scope="module")
def spm(tmp_path_factory):
    return train_pipeline(
        tmp_path_factory.mktemp("spm"), build_sentencepiece, "--post-process", "sentencepiece"
    )


@pytest.fixture(params=["moses", "spm"])
def pipeline(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize(
    "pipeline, source, target",
    [("moses", "ja", "en"), ("moses", "en", "ja"), ("spm", "ja", "en")],
    indirect=["pipeline"],
)
def test_generate_interactive_and_dev_bleu_use_raw_text(pipeline, source, target, tmp_path):
    output = pipeline.generate_output(target, *pipeline.flags, "--gen-subset", "valid")
    hypotheses = [pipeline.decode_line(h, target) for h in parse_output_lines(output, "H").values()]
    expected = compute_bleu(hypotheses, read_raw_lines("valid", target), target)
    assert 1 < expected < 100
    assert list(parse_output_lines(output).values()) == hypotheses
    assert parse_bleu(output) == pytest.approx(expected, abs=0.006)
    dev_bleu = read_history(pipeline.run)[-1].bleu[f"{source}-{target}"]
    assert dev_bleu == pytest.approx(expected, abs=0.006)

    lines = read_raw_lines("valid", source)
    flags = [*pipeline.flags, "--path", pipeline.run / "checkpoint_last.pt", "--beam", 1]
    flags += ["--input", toy.write_lines(tmp_path / "input", lines), "--buffer-size", 30]
    output, _ = fairseq(
        "interactive", pipeline.run, *PLUGIN, "-t", target, *flags, "--batch-size", 30
    )
    assert list(parse_output_lines(output, "S").values()) == lines
    assert list(parse_output_lines(output).values()) == hypotheses


def test_from_pretrained_applies_the_text_flags_of_training_or_of_the_call(moses, spm):
    with pytest.raises(UserError, match="--post-process only joins subwords"):
        TransformerModel.from_pretrained(str(spm.run))
    spm_options = {"bpe": "sentencepiece", "sentencepiece_model": str(spm.flags[-1])}
    for pipeline, options in ((moses, {}), (spm, spm_options)):
        model = TransformerModel.from_pretrained(str(pipeline.run), "checkpoint_last.pt", **options)
        expected = parse_output_lines(pipeline.generate_output("en", *pipeline.flags))
        assert model.translate(read_raw_lines("test", "ja"), beam=1) == list(expected.values())


def test_a_directory_may_have_any_one_known_language(moses, tmp_path):
    for path in moses.data.iterdir():
        shutil.copy(path, tmp_path / re.sub(r"\ben\b", "de", path.name))
    task, _ = setup_task(tmp_path, "--aux-tasks", "none", *moses.flags)
    assert task.scored_directions == ["ja-de", "de-ja"]
    shutil.copy(tmp_path / "dict.de.txt", tmp_path / "dict.fr.txt")
    with pytest.raises(UserError, match="has dictionaries for de and fr"):
        read_fairseq_directory(tmp_path)
    (tmp_path / "dict.fr.txt").unlink()
    (tmp_path / "dict.de.txt").rename(tmp_path / "dict.xx.txt")
    with pytest.raises(UserError, match=r"known language beside ja \(it has: ja, xx\).* de, "):
        read_fairseq_directory(tmp_path)


def resolve_encoding(data, tokenizer=None, post_process=None, **other_flags):
    flags = EncodingFlags(tokenizer=tokenizer, post_process=post_process, **other_flags)
    return create_text_encoding(apply_encoding_flags(read_fairseq_directory(data), flags))


def test_post_process_restores_the_raw_text(moses, spm):
    for data, flags in ((moses.data, ["moses", "@@ "]), (spm.data, [None, "sentencepiece"])):
        encoding = resolve_encoding(data, *flags)
        assert encoding.unknown_reason is None
        for lang in ("ja", "en"):
            sentences = sample_sentences(read_fairseq_directory(data).get_corpus("test"), lang)
            lines = [encoding.decode_ids(ids, lang) for ids in sentences]
            assert lines == read_raw_lines("test", lang)


def test_stored_references_take_precedence_over_decoded_ids(moses, tmp_path):
    data = shutil.copytree(moses.data, tmp_path / "data")
    references = [line.replace("the", "THE") for line in read_raw_lines("test", "en")]
    toy.write_lines(data / "test.en.txt", references)
    output = moses.generate_output("en", *moses.flags, data=data)
    assert list(parse_output_lines(output, "T").values()) == references
    expected = compute_bleu(list(parse_output_lines(output).values()), references, "en")
    assert parse_bleu(output) == pytest.approx(expected, abs=0.006)

    toy.write_lines(data / "test.en.txt", references[1:])
    with pytest.raises(UserError, match="test.en.txt has 29 lines"):
        read_fairseq_directory(data)


@pytest.mark.parametrize(
    "pipeline, tokenizer, post_process, advice",
    [
        ("moses", None, None, "pass --tokenizer moses --bpe subword_nmt"),
        ("moses", None, "subword_nmt", "; pass --tokenizer moses"),
        ("moses", "moses", None, "; pass --bpe subword_nmt"),
        ("moses", None, "sentencepiece", "no SentencePiece symbol"),
        ("spm", None, "subword_nmt", "; pass --bpe sentencepiece"),
    ],
    indirect=["pipeline"],
)
def test_incomplete_flags_leave_the_encoding_unknown(pipeline, tokenizer, post_process, advice):
    assert advice in resolve_encoding(pipeline.data, tokenizer, post_process).unknown_reason


@pytest.mark.parametrize(
    "flags, message",
    [
        ({"bpe": "subword_nmt"}, "requires --bpe-codes"),
        ({"bpe_codes": "missing.codes"}, "missing.codes is not a file"),
        ({"bpe_codes": __file__}, "not a subword-nmt codes file"),
        ({"sentencepiece_model": "spm.model"}, "no SentencePiece symbol"),
    ],
)
def test_an_unusable_subword_model_is_refused_before_input(moses, flags, message):
    with pytest.raises(UserError, match=message):
        resolve_encoding(moses.data, **flags).prepare_for_input("en")


def test_an_unknown_word_in_a_rebuilt_reference_matches_nothing():
    scorer = DetokenizedScorer(SimpleNamespace(target_lang="en"))
    scorer.add_string("The cat saw the old <<unk>>.", "The cat saw the old <unk>.")
    expected = compute_bleu(["The cat saw the old <unk>."], ["The cat saw the old zebra."], "en")
    assert scorer.score() == pytest.approx(expected) and "approximate" in scorer.result_string()


def test_a_run_with_an_unknown_encoding_reports_only_loss(spm, tmp_path):
    train(spm.data, tmp_path, *TRAINING, "--max-update", 2)
    (validation,) = read_history(tmp_path)
    assert not validation.bleu and validation.loss and (tmp_path / "checkpoint_best.pt").exists()
    output = generate(spm.data, [tmp_path / "checkpoint_last.pt"], "-t", "en", "--beam", 1)
    assert parse_bleu(output) is None and "--bpe sentencepiece" in output


def test_a_run_of_an_earlier_release_translates_with_the_text_flags(pipeline, tmp_path):
    state = torch.load(pipeline.run / "checkpoint_last.pt")
    files = state["task_state"]["aggmtl"]["codec"]
    settings = json.loads(files["text.json"])
    settings["analyser"]["tokenized"] = []  # as in format 1
    files["text.json"] = json.dumps(settings)
    del files["pipeline.json"]
    torch.save(state, path := tmp_path / "unmarked.pt")
    with pytest.raises(UserError, match="cannot process raw text: pass --tokenizer"):
        Translator.load(path).translate(["猫"], to="en")
    source = toy.write_lines(tmp_path / "input", read_raw_lines("test", "ja"))
    search = ["--to", "en", "--beam", 1, "--no-text-processing", "--no-approximation"]
    output = aggmtl("translate", path, *pipeline.flags, *search, "--input", source)
    expected = parse_output_lines(pipeline.generate_output("en", *pipeline.flags))
    assert output.splitlines() == list(expected.values())
    with pytest.raises(UserError, match="--tokenizer aggmtl does not match"):
        resolve_encoding(pipeline.data, "aggmtl")


def test_native_tokens_are_declared_or_verified_against_raw_text(tmp_path):
    data = binarize(tmp_path, build_subword_nmt(tmp_path, tokenize_natively))
    assert has_external_encoding(read_fairseq_directory(data).tokenizer)
    flags = ["--tokenizer", "aggmtl", "--bpe", "subword_nmt", "--bpe-codes", tmp_path / "codes"]
    task, _ = setup_task(data, "--aux-tasks", "none", *flags)
    assert task.scored_directions == ["ja-en", "en-ja"] and not has_external_encoding(
        task.tokenizer
    )
    expected_ids = list(task.data.get_corpus("test").get_stream("en").get_sentence(0))[:-1]
    assert task.tokenizer.encode(read_raw_lines("test", "en")[0], "en") == expected_ids

    add_raw_text(data, "valid")
    assert not has_external_encoding(read_fairseq_directory(data).tokenizer)
    toy.write_lines(data / "valid.en.txt", map(str.upper, read_raw_lines("valid", "en")))
    assert has_external_encoding(read_fairseq_directory(data).tokenizer)
