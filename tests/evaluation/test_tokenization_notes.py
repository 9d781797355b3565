import pytest
import sacrebleu

from fairseq_aggmtl import score
from tests import toy
from tests.commands import aggmtl


@pytest.mark.parametrize(
    "lang, line, expected",
    [
        ("en", "Yes , I don 't know the way .", "is tokenized"),
        ("en", "Do you know the way ?", "is tokenized"),
        ("de", "Ja , ich kenne den Weg .", "is tokenized"),
        ("fr", "Oui , je connais le chemin .", "is tokenized"),
        ("en", "I know the high@@ way well.", "subword markers (@@)"),
        ("en", "▁I ▁know ▁the ▁high way .", "subword markers (▁)"),
        ("en", "I know the high ##way well.", "subword markers (##)"),
        ("ja", "私は高速@@ 道路を知っている。", "subword markers (@@)"),
        ("en", "Yes, I don't know the way.", None),
        ("en", "Well . . . use .NET 4.5 and @@ROWCOUNT", None),
        ("fr", "Tu connais le chemin ? Mais oui !", None),
    ],
)
def test_tokens_and_subwords_get_a_note(capsys, lang, line, expected):
    score([line], [line], lang)
    notes = capsys.readouterr().err
    assert expected in notes if expected else not notes


def test_the_note_names_the_file_and_changes_no_score(tmp_path, monkeypatch):
    notes = []
    monkeypatch.setattr("fairseq_aggmtl.evaluation.tokenization_notes.print_note", notes.append)
    texts = {"ref": ["Yes, I don't know the way."], "hyp": ["Yes , I don 't know the way ."]}
    paths = [toy.write_lines(tmp_path / name, lines) for name, lines in texts.items()]
    bleu = sacrebleu.corpus_bleu(texts["hyp"], [texts["ref"]]).score
    assert aggmtl("score", "--lang", "en", "--ref", *paths).startswith(f"BLEU {bleu:.2f}")
    assert [note.partition(": ")[0] for note in notes] == [str(paths[1])]
