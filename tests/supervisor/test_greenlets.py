"""The daemon stops when a critical greenlet fails, and restarts any other."""

from gevent.event import Event

from scraperd.supervisor import greenlets


def test_a_restarting_greenlet_runs_again_whatever_it_fails_with_and_is_logged_once(monkeypatch, caplog):
    monkeypatch.setattr(greenlets, "RESTART_SECONDS", 0)
    errors, worked = [ValueError(), MemoryError(), OSError(24, "Too many open files")], Event()

    def job():
        if errors:
            raise errors.pop()
        worked.set()

    daemon = greenlets.GreenletSupervisor()
    greenlet = daemon.spawn_restarting("the job", job)
    assert worked.wait(30) and not daemon.stopping.is_set()
    greenlet.kill()
    assert caplog.text.count("the job failed") == 1


def test_a_critical_greenlet_that_fails_stops_the_daemon():
    daemon = greenlets.GreenletSupervisor()
    daemon.spawn_critical(lambda: 1 / 0).join()
    assert daemon.stopping.is_set() and daemon.exit_code == 1
