"""Builds fairseq projects from the toy corpus with stock tools only."""

import io
from dataclasses import dataclass
from pathlib import Path

import ipadic
import MeCab
import sentencepiece
from sacremoses import MosesTokenizer
from subword_nmt import apply_bpe, learn_bpe

from tests import toy
from tests.commands import fairseq, parse_output_lines

SPLITS = {"train": "train", "valid": "dev", "test": "test"}
# A word that the training text lacks, which stock fairseq reads as <unk>.
UNSEEN = {"ja": "猫は鬱を見た。", "en": "The cat saw the Quiz."}

_TAGGER = MeCab.Tagger(f"{ipadic.MECAB_ARGS} -Owakati")
_MOSES = MosesTokenizer("en")


def read_raw_lines(split, lang):
    """The toy corpus, with hyphens and quotation marks that Moses escapes."""
    lines = toy.get_lines(SPLITS[split], lang) + [UNSEEN[lang]] * (split == "test")
    return [line.replace("red", "blood-red").replace("box", '"box"') for line in lines]


def tokenize_with_moses(line, lang, **options):
    if lang == "ja":
        return _TAGGER.parse(line).strip()
    return _MOSES.tokenize(line, return_str=True, **options)


def build_subword_nmt(path, tokenize_line, languages=("ja", "en"), merge_count=50, vocabulary=None):
    """Writes the codes to ``path``, and returns the function that encodes a line."""
    lines = [tokenize_line(s, lang) for lang in languages for s in read_raw_lines("train", lang)]
    with path.open("w", encoding="utf-8") as file:
        learn_bpe.learn_bpe(io.StringIO("\n".join(lines)), file, merge_count)
    bpe = apply_bpe.BPE(io.StringIO(path.read_text()), vocab=vocabulary)
    return lambda line, lang: bpe.process_line(tokenize_line(line, lang))


def build_sentencepiece(path):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(read_raw_lines("train", "ja") + read_raw_lines("train", "en")),
        model_prefix=path.with_suffix(""),
        model_type="bpe",
        vocab_size=150,
        character_coverage=1.0,
        minloglevel=2,
    )
    model = sentencepiece.SentencePieceProcessor(str(path))
    return lambda line, lang: " ".join(model.encode(line, out_type=str))


def binarize(data, encode_line, *flags, languages=("ja", "en"), lines=slice(None), splits=SPLITS):
    text = data.with_name(f"{data.name}-text")
    for split in splits:
        for lang in languages:
            raw_lines = read_raw_lines(split, lang)[lines]
            toy.write_lines(text / f"{split}.{lang}", (encode_line(s, lang) for s in raw_lines))
    prefixes = [f"--{split}pref={text / split}" for split in splits]
    source, target = languages
    fairseq("preprocess", "-s", source, "-t", target, *prefixes, "--destdir", data, *flags)
    return data


@dataclass
class Project:
    directory: Path
    encode_line: object
    text_flags: list
    decoding_flags: list  # of stock fairseq-generate

    @property
    def data(self):
        return self.directory / "data-bin"

    @property
    def checkpoint(self):
        return self.directory / "checkpoints/checkpoint_best.pt"

    def generate(self, *flags, kind="D"):
        """Stock fairseq-generate, within this package's default length limit."""
        search = ["--max-len-a", 0, "--max-len-b", 20, "-s", "ja", "-t", "en", "--num-workers", 0]
        search += ["--required-batch-size-multiple", 1]  # or it omits the last sentences
        arguments = [self.data, "--path", self.checkpoint, *self.decoding_flags, *search, *flags]
        return list(parse_output_lines(fairseq("generate", *arguments)[0], kind).values())


def build_project(directory, subword_tool):
    """subword-nmt has separate dictionaries and post-norm; SentencePiece has the opposite."""
    for lang in ("ja", "en"):
        toy.write_lines(directory / f"raw/mono.{lang}", toy.get_lines("mono", lang)[:20])
        for split in SPLITS:
            toy.write_lines(directory / f"raw/{split}.{lang}", read_raw_lines(split, lang))
    if subword_tool == "subword_nmt":
        encode_line = build_subword_nmt(directory / "codes", tokenize_with_moses)
        binarize(directory / "data-bin", encode_line)
        flags = ["--tokenizer", "moses", "--bpe", subword_tool, "--bpe-codes", directory / "codes"]
        # These put NumPy arrays into the checkpoint.
        model_flags = ["--eval-bleu", "--eval-bleu-args", '{"beam": 1, "max_len_b": 20}']
        decoding_flags = ["--tokenizer", "moses", "--remove-bpe"]
    else:
        encode_line = build_sentencepiece(directory / "spm.model")
        binarize(directory / "data-bin", encode_line, "--joined-dictionary", languages=("en", "ja"))
        flags = ["--bpe", subword_tool, "--sentencepiece-model", directory / "spm.model"]
        model_flags = ["--encoder-normalize-before", "--decoder-normalize-before", *flags]
        model_flags.append("--share-all-embeddings")
        decoding_flags = ["--remove-bpe", "sentencepiece"]
    training = """-s ja -t en --arch transformer_tiny --encoder-layers 1 --decoder-layers 1
        --optimizer adam --lr 0.005 --dropout 0 --max-tokens 600 --max-update 70 --num-workers 0
        --validate-interval 99 --save-interval 99 --no-epoch-checkpoints --log-format none"""
    save_dir = directory / "checkpoints"
    fairseq(
        "train", directory / "data-bin", *training.split(), *model_flags, "--save-dir", save_dir
    )
    return Project(directory, encode_line, flags, decoding_flags)
