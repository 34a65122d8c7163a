"""Runs the manual's commands against the sample site, and checks that each recipe prints what its page shows."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import requests

from sample.server import USUAL_PORT, serving
from tests.support.daemon import BIN, ENV

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/recipes.md").read_text("utf-8")
# A heading within a block of output starts no recipe.
RECIPES = dict(re.findall(r"^## ([^\n]+)\n((?:```.*?```|(?!^## ).)*)", PAGE, re.DOTALL | re.MULTILINE))
HABITS = dict(re.findall(r"^\| (.+) \| `(scraperctl .+)` \|$", (ROOT / "docs/switching.md").read_text(), re.MULTILINE))
FIRST_COMMANDS = dict(re.findall(r"^# (.+)\n(scraperctl run .+)", (ROOT / "README.md").read_text(), re.MULTILINE))


def cases(texts):
    assert texts
    return [pytest.param(name, marks=[pytest.mark.browser] * ("--render" in text)) for name, text in texts.items()]


def run(command, daemon, folder):
    env = ENV | {"PATH": f"{BIN}:{ENV['PATH']}", "SCRAPERD_SOCKET": str(daemon.socket)}
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, encoding="utf-8", timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("heading", cases(RECIPES))
def test_a_recipe_prints_what_the_page_shows(heading, shared_daemon, tmp_path):
    with serving() as origin:
        recipe = RECIPES[heading].replace(f"http://127.0.0.1:{USUAL_PORT}", origin)
        for name, text in re.findall(r"`([\w.]+)`:\n\n```\w+\n(.*?)```", recipe, re.DOTALL):
            (tmp_path / name).write_text(text)
        [session] = re.findall(r"```console\n\$ (.*?)\n```", recipe, re.DOTALL)
        for command, *shown in (step.split("\n") for step in session.split("\n$ ")):
            printed = run(["bash", "-o", "pipefail", "-c", command], shared_daemon, tmp_path)
            assert printed.removeprefix("\ufeff").splitlines() == shown


@pytest.mark.parametrize("purpose", cases(FIRST_COMMANDS | HABITS))
def test_the_commands_in_the_readme_and_the_manual_succeed(purpose, shared_daemon, tmp_path):
    with serving() as origin:
        (tmp_path / "urls.txt").write_text(f"{origin}/about\n")
        (tmp_path / "cookies.txt").write_text("127.0.0.1\tFALSE\t/\tFALSE\t0\ttea\tgreen\n")
        command = (FIRST_COMMANDS | HABITS)[purpose]
        printed = run(["bash", "-c", f"site={origin}; {command} --delay 0"], shared_daemon, tmp_path)
    assert printed or (tmp_path / command.rpartition(" -o ")[2]).stat().st_size


def test_make_run_shows_titles_and_failures(shared_daemon):
    lines = run([sys.executable, "-m", "sample.demo", "--template={title}|{error}"], shared_daemon, ROOT).splitlines()
    assert lines[:4] == ["The Kettle Shop|", "About us|", "Brewing & storing|", "Matcha (抹茶)|"]
    assert lines[-3:] == ["About us|", "|http", "|robots"]


def test_the_sample_answers_304_for_a_page_that_has_not_changed():
    with serving() as origin, requests.Session() as session:
        session.trust_env = False
        known = {"If-None-Match": session.get(f"{origin}/about").headers["ETag"]}
        assert [session.get(origin + path, headers=known).status_code for path in ("/about", "/matcha")] == [304, 200]
