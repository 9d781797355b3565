import shutil

import pytest

from fairseq_aggmtl import Translator
from tests import toy
from tests.commands import NARROW, ROOT, have_same_weights, read_files, run_checked, run_process

pytestmark = pytest.mark.usefixtures("fork_server")

QUICK = [*NARROW, "--max-tokens", 600, "--max-update", 50, "--lr", 0.01, "--dropout", 0]


@pytest.mark.slow
def test_the_recipe_back_translates_resumes_and_refuses_another_plan(corpus, tmp_path):
    work = tmp_path / "my work"
    mono = shutil.copy(corpus / "mono.en", tmp_path / "web.txt")
    start = [ROOT / "recipes/train_best_model.sh", corpus, "--work", work]
    command = [*start, "--mono", mono, "--time-limit-minutes", 600, "--", *QUICK]
    output = run_checked(*command)
    assert "== Stage 2 of 7: augment round-1-en-ja (about" in output
    (scores,) = (line.split("\t") for line in output.split("\n") if line.startswith("mean\t"))
    assert float(scores[2]) > 60
    assert "round-2-en-ja" in (work / "model/run.json").read_text()
    translations = Translator.load(work / "model").translate(toy.get_lines("dev", "ja"), to="en")
    assert set(translations) & set(toy.get_lines("dev", "en"))

    plan = read_files(work / "plan")
    first_model = (work / "model").rename(tmp_path / "first")
    run_checked(*command)
    assert read_files(work / "plan") == plan
    assert have_same_weights(*(run / "checkpoint_last.pt" for run in (first_model, work / "model")))

    result = run_process(*start, "--mono", mono, "--time-limit-minutes", 5)
    assert result.returncode == 1 and "made for --time-limit-minutes 600, not 5" in result.stderr
    assert "made for other --mono text" in run_process(*start).stderr
