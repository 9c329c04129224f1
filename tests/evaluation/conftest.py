import pytest

from streammetrics_adapters.sources.files import formats as sources


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=[sources.BLOCK, 150], ids=["one batch", "many batches"])
def batches(request, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK", request.param)
