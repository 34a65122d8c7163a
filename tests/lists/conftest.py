import pytest

from scraperctl.lists import read_sources


@pytest.fixture
def notes():
    return []


@pytest.fixture
def read(tmp_path, notes):
    """Saves the content under a name, and reads it as a list."""

    def read(content, name="list.txt", **how):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_sources([str(path)], note=notes.append, **how))

    return read
