"""How pause, resume and stop change a task's status, its slot and its requests."""

import time

import pytest

from scraperd.model.errors import Refused
from tests.support.daemon import eventually, titles
from tests.support.site import moved, sequence, silence, titled

pytestmark = pytest.mark.both_stores

REFUSED = "refused"
TABLE = {
    "waitSlot": (REFUSED, "waitSlot", "stopped"),
    "work": ("paused", "work", "stopped"),
    "paused": ("paused", "work", "stopped"),
    "stopped": (REFUSED, "waitSlot", "stopped"),
    "completed": (REFUSED, REFUSED, REFUSED),
}


def endless(queue, site, host=1, **more):
    return queue.add([site.route("/never", silence, host)], timeout=600, **more)


@pytest.mark.parametrize("action", ["pause", "resume", "stop"])
@pytest.mark.parametrize("status", TABLE)
def test_pause_resume_and_stop_have_the_documented_effect_in_every_status(queue, site, status, action):
    client = queue.client
    if status in ("waitSlot", "stopped"):
        endless(queue, site, 2)
    task = queue.add(site.pages(1)) if status == "completed" else endless(queue, site, stopped=status == "stopped")
    if status == "paused":
        client.pause(task)
    eventually(lambda: queue.status_of(task) == status)
    expected = TABLE[status][["pause", "resume", "stop"].index(action)]
    if expected == REFUSED:
        with pytest.raises(Refused, match=status):
            getattr(client, action)(task)
        expected = status
    else:
        assert getattr(client, action)(task)["status"] == expected
    assert queue.status_of(task) == expected


def test_a_paused_task_keeps_its_slot_and_a_stopped_one_frees_it_and_keeps_its_place(queue, site):
    first, second = endless(queue, site, 1), endless(queue, site, 2)
    queue.client.pause(first)
    assert queue.status_of(second) == "waitSlot"
    queue.client.stop(first)
    assert queue.status_of(second) == "work"
    resumed = queue.client.resume(first)
    assert (resumed["status"], resumed["position"]) == ("waitSlot", 1)


def test_no_request_starts_once_pause_has_returned_and_those_in_flight_finish(queue, site):
    task = queue.add([url for host in range(1, 9) for url in site.pages(400, host, ms=20)])
    eventually(lambda: len(site.requests()) > 30)
    queue.client.pause(task)
    # What was written before may still be on its way to the server: one request for each permit.
    seen = len(site.requests())
    eventually(lambda: not [f for f in queue.client.fetchers() if f["state"] != "idle"])
    eventually(lambda: queue.client.show(task)["done"] == len(site.requests()))
    time.sleep(0.5)
    assert len(site.requests()) == queue.client.show(task)["done"] <= seen + 16


def test_stop_cancels_requests_without_using_up_their_attempts(queue, site):
    task = queue.add([site.route("/", sequence(silence, titled("Second time")))], timeout=600)
    eventually(site.requests)
    queue.client.stop(task)
    eventually(lambda: site.requests()[0].end)
    queue.client.resume(task)
    [result] = queue.finish(task)
    assert (result["title"], result["attempts"]) == ("Second time", 1)


def test_a_url_that_is_paused_between_two_hops_goes_on_from_there(queue, site):
    def pause_then_redirect(request):
        queue.client.pause("hops")
        return moved("/page/there")

    task = queue.add([site.route("/", pause_then_redirect)], name="hops", timeout=60)
    eventually(lambda: site.requests() and site.requests()[0].end)
    eventually(lambda: not [f for f in queue.client.fetchers() if f["state"] == "run"])
    assert [request.target for request in site.requests()] == ["/"]
    queue.client.resume(task)
    results = queue.finish(task)
    assert (titles(results), results[0]["attempts"], len(results[0]["redirects"])) == (["there"], 1, 1)
    assert [request.target for request in site.requests()] == ["/", "/page/there"]


def test_now_gives_a_slot_of_its_own_until_the_task_is_stopped(queue, site):
    endless(queue, site, 1)
    urgent = endless(queue, site, 2, now=True)
    assert (queue.status_of(urgent), queue.client.slots()["used"]) == ("work", 1)
    queue.client.stop(urgent)
    assert queue.client.resume(urgent)["status"] == "waitSlot"


def test_the_log_says_what_happened_and_who_asked(queue, site):
    task = queue.add([site.route("/", silence)], timeout=0.2, stopped=True)
    queue.client.edit(task, {"threads": 3, "headers": {"X-Key": "hunter2"}})
    queue.client.resume(task)
    queue.finish(task)
    events = queue.client.log(task)
    assert [event["kind"] for event in events] == ["status", "edit", "status", "status", "timeout", "verdict", "status"]
    assert [event["who"] == "scraperd" for event in events] == [False, False, False, True, True, True, True]
    assert "threads = 3" in events[1]["text"] and "hunter2" not in str(events) + queue.log()
    assert queue.client.log(task, after=events[-2]["id"]) == events[-1:]
