"""Parses the commands and the TOML and JSON examples of the pages whose commands are not run."""

import json
import re
import shlex
import tomllib
from pathlib import Path

import pytest

from scraperctl import check_job, load_job
from scraperctl.commands import load
from scraperd.model.config import Config
from scraperd.model.settings import check_settings, declarations
from scraperd.protocol.views import TaskView

DOCS = Path(__file__).parents[2] / "docs"
PAGES = [*sorted(DOCS.glob("reference/*.md")), *sorted(DOCS.glob("explanation/*.md")), DOCS / "install.md"]
MENTIONED_FILES = {"cookies.txt": "", "password.txt": "sesame", "secret.txt": "sesame", "token.txt": "sesame"}
MENTIONED_FILES |= {"price.toml": "", "shop.toml": "", "job.list": "https://shop.example/\n"}


def blocks(page, languages):
    return re.findall(rf"^```(?:{languages})\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def command_lines(page):
    """Yields the arguments of each `scraperctl` command in a code block, or in code that fills a table's cell."""
    lines = "".join(blocks(page, "sh|console")).replace("\\\n", " ").splitlines()
    for line in [*lines, *re.findall(r"\| `(scraperctl [^`]+)` \|", page.read_text())]:
        if found := re.match(r"(?:\$ |sudo \S*)?scraperctl (.*)", line):
            words = shlex.split(found[1], comments=True)
            yield words[: next((place for place, word in enumerate(words) if word in ("|", ">", "&&")), None)]
        elif line.startswith("--"):  # an example that shows only the flags
            yield ["run", "urls.txt", *shlex.split(line)]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name, text in MENTIONED_FILES.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    for name in ("API_KEY", "DB_PASSWORD"):
        monkeypatch.setenv(name, "sesame")
    return tmp_path


@pytest.mark.parametrize(
    "words", [pytest.param(words, id=f"{page.stem}-{words[0]}") for page in PAGES for words in command_lines(page)]
)
def test_each_command_parses(words, folder):
    name, *arguments = words
    assert load(name).make_context(name, arguments).args == []


@pytest.mark.parametrize("text", [pytest.param(text, id=page.stem) for page in PAGES for text in blocks(page, "toml")])
def test_each_toml_example_is_a_valid_config_or_job(text, folder):
    table = tomllib.loads(text)
    if "project" in table:  # the pyproject.toml of a package that adds a step
        assert "scraperd.steps" in table["project"]["entry-points"]
    elif table.keys() <= declarations(Config).keys():
        assert check_settings(Config, table, "key").keys() == table.keys()
    else:
        (folder / "job.toml").write_text(text)
        check_job(load_job(folder / "job.toml"))


def test_the_example_of_a_tasks_json_has_every_key_and_explains_it():
    page = DOCS / "reference/tasks.md"
    [example] = blocks(page, "json")
    assert json.loads(example).keys() == TaskView.__annotations__.keys()
    assert [key for key in TaskView.__annotations__ if f"`{key}`" not in page.read_text()] == []
