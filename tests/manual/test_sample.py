"""The sample site, and `make run` on it."""

import subprocess
import sys
from pathlib import Path

import requests

from sample.server import serving
from tests.support.daemon import ENV


def test_make_run_shows_titles_and_failures(shared_daemon):
    lines = subprocess.check_output(
        [sys.executable, "-m", "sample.demo", "--template={title}|{error}"],
        cwd=Path(__file__).parents[2],
        env=ENV | {"SCRAPERD_SOCKET": str(shared_daemon.socket)},
        encoding="utf-8",
        timeout=120,
    ).splitlines()
    assert lines[:4] == ["The Kettle Shop|", "About us|", "Brewing & storing|", "Matcha (抹茶)|"]
    assert lines[-3:] == ["About us|", "|http", "|robots"]


def test_the_sample_answers_304_for_a_page_that_has_not_changed():
    with serving() as origin, requests.Session() as session:
        session.trust_env = False
        known = {"If-None-Match": session.get(f"{origin}/about").headers["ETag"]}
        assert [session.get(origin + path, headers=known).status_code for path in ("/about", "/matcha")] == [304, 200]
