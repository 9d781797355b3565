import shutil

import pytest

from tests.stock.projects import build_project


@pytest.fixture(scope="session")
def bpe_project(tmp_path_factory):
    return build_project(tmp_path_factory.mktemp("bpe"), "subword_nmt")


@pytest.fixture(scope="session")
def spm_project(tmp_path_factory):
    return build_project(tmp_path_factory.mktemp("spm"), "sentencepiece")


@pytest.fixture(params=["bpe_project", "spm_project"])
def project(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def data_copy(bpe_project, tmp_path):
    return shutil.copytree(bpe_project.data, tmp_path / "data-bin")
