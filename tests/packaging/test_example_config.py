"""Tests that the example config is valid, complete, and right about the defaults."""

import re
import subprocess
import tomllib
from pathlib import Path

import pytest

from scraperd.model.config import Ceiling, Config, Network
from scraperd.model.settings import check_settings, declarations
from tests.support.daemon import BIN

EXAMPLE = (Path(__file__).parents[2] / "conf/scraperd.toml").read_text()


def uncommented(text):
    return re.sub(r"^#(?=\S)", "", text, flags=re.MULTILINE)


@pytest.mark.parametrize("text", [EXAMPLE, uncommented(EXAMPLE)], ids=["as it comes", "with every key on"])
def test_the_daemon_accepts_the_example(text, tmp_path):
    (path := tmp_path / "scraperd.toml").write_text(text)
    done = subprocess.run([BIN / "scraperd", "--check", "--config", path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_installing_the_example_changes_nothing():
    assert tomllib.loads(EXAMPLE) == {}


def test_the_example_shows_every_key():
    example = tomllib.loads(uncommented(EXAMPLE))
    assert set(example) == set(declarations(Config))
    assert set(example["network"]) == set(declarations(Network))
    assert set(example["hosts"]["example.com"]) == set(declarations(Ceiling))


def test_the_defaults_that_the_example_shows_are_the_real_defaults():
    shown = check_settings(Config, tomllib.loads(uncommented(EXAMPLE.partition("# --- Places")[0])), "key")
    del shown["engines"]
    assert shown == {key: getattr(Config(), key) for key in shown} != {}
