"""Tests of the help, usage errors and the manual, none of which needs a daemon."""

import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import click
import pytest

from scraperctl.commands import SECTIONS, load, run_command
from scraperctl.manual import man_pages, references
from scraperd.model.config import Config
from scraperd.model.errors import BadInput
from scraperd.model.options import OptionGroup, Options, check_options
from scraperd.model.settings import Trait, check_settings, declarations

NAMES = [name for section in SECTIONS.values() for name in section]
DOCS = Path(__file__).parents[2] / "docs" / "reference"
URL = "http://127.0.2.1:1/"

FLAGS = [declared for declared in declarations(Options).values() if Trait.NO_FLAG not in declared.setting.traits]


@pytest.fixture
def refusal(tmp_path, capsys):
    """Returns the message of a command that exits 2. Its socket does not exist, so no daemon can have been asked."""

    def run(*args):
        try:
            assert run_command(["--socket", str(tmp_path / "none"), *map(str, args)]) == 2
        except BadInput as error:
            return str(error)
        said = capsys.readouterr()
        assert not said.out
        return said.err

    return run


@pytest.mark.parametrize("name", NAMES)
def test_each_help_has_an_example_that_parses(name, capsys):
    assert run_command([name, "--help"]) == 0
    examples = re.findall(rf"scraperctl {name}\b([^|&>)\n]*)", capsys.readouterr().out.split("Example")[-1])
    assert examples
    for example in examples:
        assert isinstance(load(name).make_context(name, shlex.split(example)), click.Context)


def test_every_task_option_is_a_flag_of_each_command_that_takes_options():
    flags = {declared.flag for declared in FLAGS}
    for name in ("add", "run", "try", "edit", "copy", "retry"):
        assert flags <= {flag for parameter in load(name).params for flag in parameter.opts}


def test_help_and_the_reference_list_the_task_options_by_purpose(capsys):
    assert run_command(["add", "--help"]) == 0
    in_help = dict(re.findall(r"^(\w.*):\n((?:  .*\n)+)", capsys.readouterr().out, re.MULTILINE))
    in_reference = dict(re.findall(r"^## (.*)\n\n((?:\|.*\n)+)", references()["options.md"], re.MULTILINE))
    assert list(in_help) == ["Options", *OptionGroup]
    for declared in FLAGS:
        assert f"  {declared.flag} " in in_help[declared.heading]
        assert f"| `{declared.key}` |" in in_reference[declared.heading]


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["lsit"], ["Did you mean 'list'"]),
        (["--json", "list"], ["--json goes after the command"]),
        (["--sockt", "x", "list"], ["Did you mean", "--socket"]),
        (["list", "--completed", "--all"], ["exclude each other"]),
        (["help", "reslts"], ["'results'"]),
        (["add", URL, "--dealy", "1"], ["--delay"]),
        (["add", URL, "--per-host", "0"], ["--per-host", "1 to"]),
        (["add", URL, "--delay", "soon"], ["--delay", "500ms"]),
        (["add", URL, "--parser", "html5"], ["Did you mean html5lib"]),
        (["add", URL, "--field", "price"], ["--field", "NAME=SPEC"]),
        (["add", URL, "--cookies", "absent.txt"], ["absent.txt"]),
        (["add", URL, "--stopped", "--now"], ["--stopped", "--now"]),
        (["add", URL, "--from", "1:link"], ["--from", "SOURCE"]),
        (["add"], ["SOURCE"]),
        (["add", "absent.txt"], ["absent.txt"]),
        (["edit", "1"], ["what to change"]),
        (["edit", "1", "--unset", "prxy"], ["Did you mean proxy"]),
        (["retry", "1", "--error", "timout"], ["timeout"]),
        (["move", "1", "botom"], ["Did you mean bottom"]),
        (["move", "1", "0"], ["from 1"]),
        (["slots", "many"], ["default"]),
        (["slots", "99999"], ["up to 1000"]),
        (["wait", "1", "--max-failed", "101%"], ["--max-failed"]),
        (["wait", "1", "--max-failed", "1.5"], ["--max-failed"]),
        (["wait", "1", "--max-wait", "nan"], ["--max-wait"]),
        (["results", "1", "--ok", "--failed"], ["--ok", "--failed"]),
        (["results", "1", "--format", "cvs"], ["csv"]),
        (["run", URL, "-o", "absent/out.csv"], ["absent/out.csv"]),
        (["list", "--socket", ""], ["--socket", "empty"]),
        (["top"], ["terminal"]),
    ],
)
def test_a_mistake_is_named_before_any_daemon_is_asked(refusal, args, words):
    said = refusal(*args)
    assert all(word in said for word in words), said


def test_a_mistake_in_an_options_file_names_the_file_and_suggests(refusal, tmp_path):
    (tmp_path / "job.toml").write_text("retrys = 1")
    said = refusal("add", URL, "--options", tmp_path / "job.toml")
    assert "job.toml" in said and "Did you mean retries?" in said


@pytest.mark.parametrize("name", ["commands.md", "options.md", "config.md"])
def test_the_references_are_not_stale(name):
    assert (DOCS / name).read_text() == references()[name], "run: python -m scraperctl.manual docs/reference"


def test_the_references_examples_are_valid():
    def example(name):
        return tomllib.loads(re.search("```toml\n(.*?)```", references()[name], re.DOTALL)[1])

    assert check_options(example("options.md") | {"cookies": {"name": "c", "text": ""}})["delay"] == 0.5
    assert check_settings(Config, example("config.md"), "key")["max_active_tasks"] == 2


@pytest.mark.skipif(not shutil.which("groff"), reason="needs groff")
def test_the_man_pages_render_without_a_warning_and_hold_every_declaration():
    wanted = {
        "scraperctl.1": [*(f"scraperctl {n}" for n in NAMES), *(it.flag for it in FLAGS)],
        "scraperd.8": ["--state-dir", "SIGHUP"],
        "scraperd.toml.5": list(declarations(Config)),
    }
    for name, source in man_pages().items():
        done = subprocess.run(["groff", "-man", "-ww", "-Tutf8", "-P-cbou"], input=source.encode(), capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
        assert [word for word in wanted.pop(name) if word not in done.stdout.decode()] == []
    assert not wanted


def test_man_prints_a_pages_source_in_a_pipe(capsys):
    assert run_command(["man", "scraperd.toml"]) == 0
    assert capsys.readouterr().out == man_pages()["scraperd.toml.5"]


def test_list_imports_no_slow_library():
    script = "import sys, scraperctl.main, scraperctl.commands.queue; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "scraperctl.client" in loaded
    assert not {"msgspec", "ada_url", "rich", "gevent", "ssl", "subprocess", "tempfile"} & set(loaded)
