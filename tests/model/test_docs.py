"""What the manual says of the code is so."""

import re
from pathlib import Path
from typing import get_args

import pytest

from scraperd.model.errors import ErrorKind
from scraperd.model.lifecycle import HOLDS_SLOT, TRANSITIONS

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


def test_the_manual_has_the_status_table_and_every_error_kind():
    text = (ROOT / "docs/reference/tasks.md").read_text()
    for status, actions in TRANSITIONS.items():
        cells = " | ".join(f"`{after}`" if after else "refused" for after in actions.values())
        assert f"| `{status}` | {'yes' if status in HOLDS_SLOT else 'no'} | {cells} |" in text
    errors = (ROOT / "docs/reference/results.md").read_text()
    assert [kind for kind in get_args(ErrorKind) if f"\n| `{kind}` |" not in errors] == []


def test_each_test_that_the_guarantees_name_exists():
    named = set(re.findall(r"`(test_\w+)`", (ROOT / "docs/explanation/guarantees.md").read_text()))
    defined = {name for path in ROOT.glob("tests/**/*.py") for name in re.findall(r"def (test_\w+)", path.read_text())}
    assert named and named <= defined


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_links_between_pages_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text()):
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / (file or page.name)).read_text())
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings]
