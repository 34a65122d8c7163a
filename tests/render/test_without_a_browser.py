"""The parts of rendering that need no Chromium: its options, the advice to use them, and a node with no browser."""

import pytest

from scraperd.browser import pool
from scraperd.model.config import Browser
from scraperd.model.errors import BadInput
from scraperd.model.options import Options, apply_options
from tests.support.browser import app
from tests.support.daemon import eventually, titles
from tests.support.site import titled

NONE = '[browser]\nprogram = "/no/such/browser"'


def test_the_timeout_is_longer_for_rendering_unless_it_was_chosen():
    rendering = apply_options(Options(), {"render": True})
    chosen = apply_options(Options(), {"timeout": 10.0}, {"render_if_needed": True})
    assert (rendering.timeout, chosen.timeout, apply_options(chosen, {"delay": 1}).timeout) == (30, 10, 10)
    assert apply_options(chosen, unset=["timeout"]).timeout == 30
    with pytest.raises(BadInput, match="need --render"):
        apply_options(Options(), {"scroll": 3})


def test_rendering_is_suggested_for_an_empty_shell_and_not_for_a_page_with_text(shared_daemon, site):
    [shell], words = app(site, 1), site.route("/words", titled("Words", "<script>0</script>" + "Words. " * 40))
    described = site.route("/described", titled("Tea", '<script type="application/ld+json">{}</script>'))
    for url, is_shell in ((shell, True), (words, False), (described, False)):
        flags = "--each=li", "--field=a=css:a", "--delay=0"
        ran, tried = shared_daemon.ctl("run", url, *flags, code=None), shared_daemon.ctl("try", url, *flags, code=None)
        assert ("--render-if-needed" in ran.stderr, "--render-if-needed" in tried.stdout) == (is_shell, is_shell)
        assert ("--render" in shared_daemon.ctl("try", url, "--delay=0").stdout) == is_shell


@pytest.mark.parametrize(
    ("complaint", "advice"),
    [(None, "Install the package chromium-headless-shell"), ("No usable sandbox!", "sandbox = false"), ("Oh", "(Oh)")],
)
def test_a_task_is_refused_where_no_browser_starts(unstarted, site, complaint, advice):
    unstarted.folder.chmod(0o755)
    program = unstarted.folder / "browser"
    if complaint:
        program.write_text(f"#!/bin/sh\necho '{complaint}' >&2; exit 1")
        program.chmod(0o755)
    daemon = unstarted.configure(f'[browser]\nprogram = "{program}"').start()
    assert advice in daemon.ctl("add", site.url("/"), "--render", code=1).stderr and not daemon.client.list()


def test_suggest_says_that_rendering_might_help_where_there_is_no_browser(unstarted, site):
    [shell], daemon = app(site, 1), unstarted.configure(NONE).start()
    assert "rendering it might help" in daemon.ctl("suggest", shell, "--delay=0", code=4).stderr


def test_a_browser_that_stops_answering_counts_as_lost(unstarted, monkeypatch):
    monkeypatch.setattr(pool, "PING_SECONDS", 0.01)
    monkeypatch.setattr(pool, "REPLY_SECONDS", 0.01)
    unstarted.folder.chmod(0o755)
    program = unstarted.folder / "browser"
    program.write_text("""#!/bin/sh\nprintf '{"id": 1, "result": {}}\\0' >&4; exec sleep 90""")
    program.chmod(0o755)
    frozen = pool.Chromium(Browser(program=str(program)))
    frozen.cdp.lost.wait(30)
    assert frozen.is_lost


@pytest.mark.browser
def test_a_task_waits_and_says_why_until_its_node_has_a_browser(daemon, site):
    daemon.configure("max_active_tasks = 0").client.reload()
    task = daemon.add(app(site, 1), render=True)
    daemon.configure(NONE).client.reload()
    eventually(lambda: daemon.client.show(task)["declined"])
    assert "chromium-headless-shell" in daemon.ctl("wait", task, "--max-wait=1s", code=6).stderr and not site.log
    daemon.configure().client.reload()
    assert titles(daemon.finish(task)) == ["Tea 0"]
