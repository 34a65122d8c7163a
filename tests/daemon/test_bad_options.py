"""A task whose options no engine could use is refused before it is queued."""

import pytest

from scraperd.model.errors import BadInput
from scraperd.model.options import Options
from scraperd.model.settings import declarations

SELECTORS = [
    key for key, declared in declarations(Options).items() if {"CSS", "SPEC"} & set(declared.setting.metavar.split("|"))
]


@pytest.mark.parametrize("key", SELECTORS)
def test_every_option_that_takes_a_selector_refuses_a_bad_one(shared_daemon, key):
    options = {key: "a[href$=.pdf]", "render": key in ("wait_for", "click")}
    if key == "login_token":
        options |= {"login": "http://127.0.0.1:9/token", "login_fields": {"user": "ann"}}
    with pytest.raises(BadInput, match=rf"{declarations(Options)[key].flag} cannot be"):
        shared_daemon.client.add(["http://127.0.0.1:9/"], options)
    assert not shared_daemon.client.list("all")
