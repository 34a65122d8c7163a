"""How many requests an engine has in flight when far more are ready."""

import gevent
import pytest

from scraperd.engine import fetchers


@pytest.fixture
def in_flight(monkeypatch):
    monkeypatch.setattr(fetchers, "ADMISSION_SECONDS", 60)
    control = fetchers.AdmissionControl()
    admitting = gevent.spawn(control.admit_forever)
    yield control.in_flight
    admitting.kill()


def test_any_number_of_requests_may_wait_for_slow_hosts(in_flight):
    assert (
        len(gevent.joinall([gevent.spawn(in_flight.take) for _ in range(10_000)], timeout=30))
        == in_flight.running
        == 10_000
    )


def test_requests_that_keep_the_engine_busy_do_not_pile_up(in_flight):
    seen = []

    def fetch():
        in_flight.take()
        for _ in range(3):
            seen.append(in_flight.running)
            gevent.sleep(0)
        in_flight.release()

    gevent.joinall([gevent.spawn(fetch) for _ in range(2000)], timeout=30)
    assert len(seen) == 6000 and max(seen) == fetchers.BASE_IN_FLIGHT
