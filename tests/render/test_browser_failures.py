"""A page or a browser that hangs or crashes harms no other page, and no browser process is left behind."""

import contextlib
import os
import re
import threading
from pathlib import Path

import psutil
import pytest

from tests.support.browser import app, browser_processes, javascript, scripted
from tests.support.daemon import eventually, has_ended, titles
from tests.support.site import reply

pytestmark = pytest.mark.browser


def profile_of(processes):
    return Path(next(w for p in processes for w in p.cmdline() if w.startswith("--user-data-dir")).partition("=")[2])


def role_of(process):
    with contextlib.suppress(psutil.Error):
        return " ".join(re.findall(r"--(?:utility-sub-)?type=(\S+)", " ".join(process.cmdline()))) or "browser"
    return "ended"


def test_a_page_that_misbehaves_fails_alone(render_daemon, site):
    scripts = {
        "for (;;);": "!timeout",
        "for (;;) alert(1)": "!timeout",
        "confirm('?') && (document.title = 'Asked'); onbeforeunload = event => event.preventDefault()": "Asked",
        "document.title = 'Saved'; save.click()": "Saved",
    }
    urls = [
        site.route("/", scripted(script, "<a id=save href=/page/x download></a>" + "Words. " * 40), host)
        for host, script in enumerate(scripts, 2)
    ]
    results = render_daemon.fetch(urls, render=True, timeout=8)
    assert titles(results) == list(scripts.values()) and "kept the page from answering" in results[0]["detail"]
    assert titles(render_daemon.fetch(app(site, 4), render=True)) == [f"Tea {n}" for n in range(4)]


def test_a_page_that_hangs_while_unloading_does_not_block_the_next_page(render_daemon, site):
    urls = [
        site.route("/", scripted("document.title = 'Left'; onpagehide = () => { for (;;); }")),
        site.url("/page/Next"),
    ]
    assert titles(render_daemon.fetch(urls, render=True, per_host=1, delay=0.3)) == ["Left", "Next"]


def test_a_page_that_uses_too_much_memory_fails_with_a_render_error(render_daemon, site):
    script = "const all = []; while (all.length < 15) all.push(new Uint8Array(1e8).fill(1)); for (;;);"
    [result] = render_daemon.fetch([site.route("/", scripted(script))], render=True, timeout=60)
    assert result["error"] == "render" and "memory" in result["detail"]


def test_a_pages_requests_and_bytes_have_limits(render_daemon, site):
    site.route("*", javascript(b"1" * 9_000_000))
    site.route("*", reply(""), 2)
    many = "for (let n = 0; n < 1100; n++) fetch('/' + n).catch(() => 0)"
    large = "(async () => { for (let n = 0; n < 9; n++) await fetch('/big/' + n).catch(() => 0) })()"
    long = "document.body.append('x'.repeat(11e6))"
    urls = [site.route("/", scripted(script), host) for host, script in enumerate([large, many, long], 1)]
    heavy, busy, huge = render_daemon.fetch(urls, render=True, fields={"head": "css:h1"}, timeout=90)
    assert "64 MiB" in heavy["detail"] and huge["error"] == "too_large"
    assert "1,000 requests" in busy["detail"] and len(site.requests(2)) == 1 + 1000


def test_a_page_is_still_right_if_any_one_browser_process_is_killed(unstarted, site):
    """Either the page's cookies, storage and open request all survive, or the page is rendered again."""
    script = """localStorage.a = 'kept'; document.cookie = 'by=script'; fetch('/api').then(r => r.text())
        .then(text => document.title = `${text} ${localStorage.a} ${document.cookie}`)"""
    daemon, url = unstarted.configure(engines=1).start(), site.route("/", scripted(script))
    unharmed, harmed = {"browser"}, set()
    while unharmed:
        asked, may_answer = threading.Event(), threading.Event()
        site.route("/api", lambda _, a=asked, m=may_answer: (a.set(), m.wait(60)) and reply("Tea"))
        task = daemon.add([url], render=True)
        assert asked.wait(60)
        by_role = {role_of(process): process for process in browser_processes(daemon)}
        unharmed = by_role.keys() - harmed
        harmed.add(role := min(unharmed))
        unharmed.remove(role)
        by_role[role].kill()
        eventually(lambda victim=by_role[role]: has_ended(victim.pid))
        may_answer.set()
        assert (role, titles(daemon.finish(task))) == (role, ["Tea kept by=script"])


def test_a_killed_browser_loses_no_url_and_no_browser_outlives_its_engine(unstarted, site):
    daemon = unstarted.configure(engines=1).start()
    task = daemon.add(app(site, 12), render=True)
    eventually(lambda: daemon.client.show(task)["done"])
    first = browser_processes(daemon)
    assert not any("--no-sandbox" in p.cmdline() for p in first) and 0 not in {p.uids().real for p in first}
    profiles = [profile_of(first)]
    for process in first:
        with contextlib.suppress(psutil.Error):
            process.kill()
    results = daemon.finish(task)
    assert titles(results) == [f"Tea {n}" for n in range(12)] and {result["attempts"] for result in results} == {1}

    browser = eventually(lambda: (seen := daemon.client.status()["engines"][0]["browser"])["rss"] and seen)
    assert browser["lost"] == 1 and browser["pages"] >= 11
    assert f"pid {browser['pid']}" in daemon.ctl("status").stdout and "scraperd_browsers 1" in daemon.client.metrics()
    profiles.append(profile_of(second := browser_processes(daemon)))
    daemon.kill()
    eventually(lambda: all(has_ended(process.pid) for process in second) and not any(map(os.path.exists, profiles)))
