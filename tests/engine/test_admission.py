"""How many requests an engine has in flight when far more are ready."""

import gevent
import pytest

from scraperd.engine.crew import admission


@pytest.fixture
def places(monkeypatch):
    monkeypatch.setattr(admission, "PATIENCE", 60)
    door = admission.Admission()
    keeper = gevent.spawn(door.admit_forever)
    yield door.places
    keeper.kill()


def test_any_number_of_requests_may_wait_for_slow_hosts(places):
    assert (
        len(gevent.joinall([gevent.spawn(places.take) for _ in range(10_000)], timeout=30)) == places.running == 10_000
    )


def test_requests_that_keep_the_engine_busy_do_not_pile_up(places):
    seen = []

    def fetch():
        places.take()
        for _ in range(3):
            seen.append(places.running)
            gevent.sleep(0)
        places.release()

    gevent.joinall([gevent.spawn(fetch) for _ in range(2000)], timeout=30)
    assert len(seen) == 6000 and max(seen) == admission.USUAL_RUNNING
