"""What a greenlet's failure does to the daemon."""

from gevent.event import Event

from scraperd.supervisor import vitals


def test_a_side_job_is_run_again_whatever_it_fails_with_and_is_logged_once(monkeypatch, caplog):
    monkeypatch.setattr(vitals, "AGAIN_SECONDS", 0)
    errors, worked = [ValueError(), MemoryError(), OSError(24, "Too many open files")], Event()

    def job():
        if errors:
            raise errors.pop()
        worked.set()

    daemon = vitals.Vitals()
    greenlet = daemon.spawn_aside("the job", job)
    assert worked.wait(30) and not daemon.stopping.is_set()
    greenlet.kill()
    assert caplog.text.count("the job failed") == 1


def test_a_vital_part_that_fails_stops_the_daemon():
    daemon = vitals.Vitals()
    daemon.spawn(lambda: 1 / 0).join()
    assert daemon.stopping.is_set() and daemon.exit_code == 1
