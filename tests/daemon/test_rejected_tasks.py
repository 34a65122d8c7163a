"""A task whose options an engine cannot compile is stopped, and the engine goes on with the other tasks."""

import psutil
import pytest

from scraperd.model.errors import Refused
from tests.support.daemon import eventually, titles

FIELDS = {"name": "json:name"}


def test_a_task_that_an_engine_cannot_compile_stops_with_the_reason_while_others_go_on(unstarted, site, tmp_path):
    daemon = unstarted.start(env={"PYTHONPATH": str(tmp_path)})
    client = daemon.client
    new = daemon.add(site.pages(2, 1), fields=FIELDS, stopped=True)
    edited = daemon.add(site.pages(50, 2), delay=5)
    eventually(lambda: site.requests(2))
    engines = psutil.Process(daemon.process.pid).children()
    # The supervisor has loaded this library by now and the engines have not, as when an upgrade has gone wrong.
    library = tmp_path / "jmespath.py"
    library.write_text("raise RuntimeError('half installed')")

    client.resume(new)
    client.edit(edited, {"fields": FIELDS})
    eventually(lambda: daemon.status_of(new) == daemon.status_of(edited) == "stopped")
    for task in (new, edited):
        reason = client.show(task)["stopped_because"]
        assert reason == "An engine cannot use the task's options: RuntimeError: half installed"
    with pytest.raises(Refused, match="half installed"):
        client.try_url(site.url("/page/a", 3), {"fields": FIELDS})
    assert titles(daemon.fetch(site.pages(2, 4))) == ["4-0", "4-1"]
    assert not site.requests(1) and psutil.Process(daemon.process.pid).children() == engines

    library.unlink()
    client.resume(new)
    assert len(daemon.finish(new)) == 2
