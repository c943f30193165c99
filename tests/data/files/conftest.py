import pytest
from file_cells import contents

from shrinkboost.data.files import blocks, decisions
from shrinkboost.data.files.source import DataFile


@pytest.fixture
def save(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(save):
    return lambda content, schema=None, **options: contents(DataFile(save(content), **options).table(schema))


@pytest.fixture
def tiny_blocks(monkeypatch):
    """Makes a file of a few hundred bytes behave as one of gigabytes."""
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 64)
    monkeypatch.setattr(blocks, "_BYTES_A_COLUMN", 1)
    monkeypatch.setattr(decisions, "SURVEY_BYTES", 256)
