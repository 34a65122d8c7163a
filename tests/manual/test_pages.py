"""Follows the README, the tutorial and the how-to pages against the sample site, and compares what is printed.

With REWRITE_MANUAL=1, an output that differs is written into its page. Read the diff before you commit it.
"""

import contextlib
import os
import re
from pathlib import Path

import pytest

from sample.server import serving
from tests.manual.transcripts import SHOWN_DATABASE, Command, File, Terminal, matches, steps_of
from tests.support.daemon import eventually

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/tutorial/*.md")), *sorted(ROOT.glob("docs/how-to/*.md"))]
BEFORE_THE_DAEMON = PAGES[:3]  # the tutorial starts one in its third step


def case(path):
    commands = "\n".join(step[0] if isinstance(step, Command) else step.text for step in steps_of(path.read_text()))
    needs = {
        "browser": re.search(r"--render|--do |^render|^do =", commands, re.M),
        "postgres": SHOWN_DATABASE in commands,
    }
    return pytest.param(path, id=path.stem, marks=[getattr(pytest.mark, mark) for mark in needs if needs[mark]])


@pytest.mark.parametrize("path", [case(path) for path in PAGES])
def test_a_page_shows_what_its_commands_print(path, queue, tmp_path, request):
    page = path.read_text()
    steps = steps_of(page)
    assert steps
    database = request.getfixturevalue("postgres").new_database() if SHOWN_DATABASE in page else SHOWN_DATABASE
    rewritten, rest = "", page
    socket = None if path in BEFORE_THE_DAEMON else queue.socket
    with serving() as origin, contextlib.closing(Terminal(tmp_path, socket, origin, database)) as terminal:
        for step, following in zip(steps, [*steps[1:], None], strict=True):
            if isinstance(step, File):
                terminal.save(step)
                continue
            if step.line.startswith("scraperctl show "):  # a reader would look once the task is under way
                eventually(lambda step=step: matches(step.shown, terminal.run(step.line)))
                continue
            printed = terminal.run(step.line)
            if os.environ.get("REWRITE_MANUAL"):
                before, _, rest = rest.partition(f"$ {step.line}\n{step.shown}")
                rewritten += f"{before}$ {step.line}\n{step.shown if matches(step.shown, printed) else printed}"
                path.write_text(rewritten + rest)
            else:
                assert matches(step.shown, printed), f"$ {step.line}\n{printed}"
            shows_exit_code = following and following[0] == "echo $?"
            assert terminal.exit_code == 0 or shows_exit_code, f"$ {step.line}\n{printed}"


@pytest.mark.parametrize(
    ("shown", "printed", "is_match"),
    [
        ("Assam,4.5\n", "Assam,4.8\n", False),
        ("Assam\n", "Assam\nCeylon\n", False),
        ("", "a warning\n", False),
        ("Assam\n…\nKeemun\n", "Assam\nCeylon\nEarl Grey\nKeemun\n", True),
        ("Assam …\n", "Assam 4.5\nCeylon\n", False),
        ("task 1 is ok (1.2s)\n", "task 17 is ok (12ms)\n", True),
    ],
)
def test_only_what_varies_may_differ_from_the_page(shown, printed, is_match):
    assert matches(shown, printed) == is_match


def test_the_index_links_to_every_page():
    linked = {ROOT / "docs" / target for target in re.findall(r"\]\((.+?)\)", (ROOT / "docs/index.md").read_text())}
    assert set(PAGES[1:]) <= linked


def test_every_flag_that_a_page_mentions_exists():
    flag = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
    known = set(
        flag.findall("".join((ROOT / f"docs/reference/{name}.md").read_text() for name in ("commands", "options")))
    )
    for path in PAGES:
        prose = re.sub(r"^```.*?^```$", "", path.read_text(), flags=re.S | re.M)
        if path.stem == "from-wget":  # its first column has wget's flags
            prose = re.sub(r"^\|[^|]+", "", prose, flags=re.M)
        assert set(flag.findall(prose)) <= known, path
