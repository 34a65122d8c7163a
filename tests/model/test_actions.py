"""The syntax of --do, and the options that go with it."""

import pytest

from scraperd.model.actions import parse_action
from scraperd.model.errors import BadInput
from scraperd.model.options import Options, apply_options, check_options
from scraperd.page.recipe import compile_recipe


def options(**given):
    return apply_options(Options(), check_options(given))


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("click css:a:contains('x = y')", ("click", "a:contains('x = y')", "", 0, False)),
        ("fill input[name = 'a]=b'] = x = y", ("fill", "input[name = 'a]=b']", "x = y", 0, False)),
        ("fill #q=", ("fill", "#q", "", 0, False)),
        ("Maybe  select #size=50", ("select", "#size", "50", 0, True)),
        ("press esc", ("press", "", "Escape", 0, False)),
        ("wait 500ms", ("wait", "", "", 0.5, False)),
        ("wait .done", ("wait", ".done", "", 0, False)),
    ],
)
def test_an_action_is_split_into_its_parts(text, parts):
    assert parse_action(text)[1:] == parts


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("clik a", "Did you mean click"),
        ("click", "needs a CSS selector"),
        ("maybe", "is no action"),
        ("fill #q tea", "fill CSS = TEXT"),
        ("press Any", "Enter"),
        ("wait 2h", "at most"),
        ("click a:contains('{}')", "in no selector"),
        ("click a[href", "--do"),
        ("fill #q = {}", "--url-template"),
    ],
)
def test_a_bad_action_is_refused_with_the_reason(text, message):
    with pytest.raises(BadInput, match=message):
        compile_recipe(options(do=[text]))


def test_a_value_from_the_list_is_filled_in_once_and_only_into_the_value():
    action = parse_action("fill #q = {} in {town}").filled({"": "{town}'); alert(1)", "town": "Ely"})
    assert (action.selector, action.value) == ("#q", "{town}'); alert(1) in Ely")


@pytest.mark.parametrize("given", [{"do": "press Tab"}, {"pdf": True}, {"each": "response:/api >> json:rows"}])
def test_options_that_need_the_browser_imply_rendering(given):
    assert (options(**given).render, options(**given).timeout) == (True, 30)
