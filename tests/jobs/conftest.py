import pytest


@pytest.fixture
def write_job(tmp_path):
    """A function that writes a job file with this text, and returns its path. With `url`, it adds a quick start."""

    def write(text, url=None, name="teas"):
        start = f'urls = ["{url}"]\ndelay = 0\nretries = 0\n' if url else ""
        (path := tmp_path / f"{name}.toml").write_text(start + text)
        return path

    return write
