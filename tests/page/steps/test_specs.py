"""These tests check how a spec is split and compiled, and how installed packages add steps."""

import re
import sys
from pathlib import Path

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from scraperd.model.errors import BadInput, FetchError
from scraperd.model.options import Options
from scraperd.page.recipe import compile_recipe
from scraperd.page.steps.catalog import KINDS
from scraperd.page.steps.spec import split_spec
from tests.page.reading import read

NO_STEPS = ["Teas", "textual", "number one", "date: (.*)", "main", "header:x", "css", "text:x", "", "»", "url)"]
STEPS = ["text", "number", "number:de", "date:en-GB", "url", "html", "css:a", "drop:.x, .y", "json:a.b", "xpath:./a"]
patterns = st.lists(st.sampled_from(NO_STEPS), max_size=3).map(lambda words: " >> ".join(["re:it's", *words, "x"]))
quoting = st.builds(
    str.format,
    st.sampled_from(['css:a[title="{}"]', "xpath://a[.='{}']", "json:[?a=='{}']", 'css:a:contains("{}")']),
    st.lists(st.sampled_from(STEPS + NO_STEPS), max_size=4).map(" >> ".join),
)


@seed(1)
@settings(max_examples=150, deadline=None, database=None)
@given(st.one_of(patterns, quoting), st.lists(st.one_of(st.sampled_from(STEPS), patterns, quoting), max_size=4))
def test_a_spec_splits_into_the_steps_that_it_was_made_of(first, rest):
    assert split_spec(" >> ".join([first, *rest])) == [first, *rest]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("css:p >> nubmer", "'nubmer' is no step. Did you mean number. Those that can follow are css:, .*markdown"),
        ("css:p >> text >> wrods >> number", "'wrods' is no step"),
        ("main >> mardown", "'mardown' is no step. Did you mean markdown"),
        ("json:a >> regex:x", "'regex:x' is no step"),
        ("css:p >> re:a >> nubmer", "'nubmer' is no step"),
        ("css:p >> main", "main can only be the first step"),
        ("css:p >> drop:a[", r"in the step 'drop:a\[', it is no CSS selector"),
        ("css:p >> number:zz-top", "'zz-top' is not a known language"),
        ("css:p>>number", ">> needs a space on each side"),
        ("css:p >> css:", "an expression must follow css:"),
        ("number", "number works on a value"),
        ("xpth://a", "Did you mean xpath:"),
        ("css:p >> replace:a", "expected replace:/OLD/NEW/"),
        ("css:p >> replace:/(/a/", "no regular expression"),
        ("css:p || a[", "no CSS selector"),
        ("schema:.name", "a type and then a path"),
    ],
)
def test_a_wrong_step_is_named_with_its_field(spec, message):
    with pytest.raises(BadInput, match=f"the field price cannot be .*{message}"):
        compile_recipe(Options(fields={"price": spec}))


@pytest.fixture
def package(tmp_path, monkeypatch):
    (tmp_path / "tea_steps.py").write_text("def shout(text): return [text.upper()]\ndef odd(text): return {1}\n")
    (info := tmp_path / "tea_steps-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: tea-steps\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[scraperd.steps]\nshout = tea_steps:shout\nodd = tea_steps:odd\nint = builtins:int\nlost = tea_steps:lost\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("tea_steps", None)


def test_an_installed_package_adds_steps(package):
    assert read("<p>a <b>b</b>", fields={"v": "css:p >> shout >> re:B"}).fields == {"v": "B"}
    with pytest.raises(BadInput, match="Did you mean shout"):
        read("", fields={"v": "css:p >> shuot"})


def test_an_installed_step_that_fails_is_named(package):
    with pytest.raises(FetchError, match=r"the step int \(builtins:int\) raised ValueError.* on 'tea'"):
        read("<p>tea", fields={"v": "css:p >> int"})
    with pytest.raises(FetchError, match=r"the step odd .* is no JSON"):
        read("<p>tea", fields={"v": "css:p >> odd"})
    with pytest.raises(BadInput, match=r"the installed step lost .* does not load"):
        read("", fields={"v": "css:p >> lost"})


def test_the_manual_has_a_row_for_every_step():
    manual = (Path(__file__).parents[3] / "docs/reference/fields.md").read_text()
    table = manual.partition("| step |")[2].partition("\n\n")[0]
    assert re.findall(r"^\| \[?`([a-z_]+)", table, re.MULTILINE) == list(KINDS)
