import pytest
import torch

from fairseq_aggmtl.storage.data import read_data_directory
from tests.commands import load_weights, train

WORDS = {"猫": "cat", "犬": "dog", "本": "book", "赤い": "red", "売っ": "sold", "医者": "doctor"}


@pytest.mark.parametrize("aligned", [True, False])
def test_a_word_starts_nearest_to_its_translation(data, tmp_path, aligned):
    flags = [] if aligned else ["--random-embeddings"]
    train(data, tmp_path, "--max-update", 1, "--lr", 1e-9, "--disable-validation", *flags)
    embeddings = load_weights(tmp_path / "checkpoint_last.pt")["encoder.embed_tokens.weight"]
    symbols = read_data_directory(data).tokenizer.symbols
    japanese, english = (
        embeddings[list(map(symbols.index, side))] for side in (WORDS, WORDS.values())
    )
    similarity = torch.cosine_similarity(japanese[:, None], english[None], dim=2)
    assert (similarity.argmax(1).tolist() == list(range(len(WORDS)))) == aligned
