"""The daemon that the tests of rendering share."""

import contextlib

import pytest

from tests.support.daemon import Daemon


@pytest.fixture(scope="module")
def render_daemon():
    """One daemon, and so one browser, for all of a module's tests. Host 99 is denied, to test the address guard."""
    with contextlib.closing(Daemon()) as daemon:
        yield daemon.configure('max_active_tasks = 50\n[network]\ndeny = ["127.0.2.99/32"]', engines=1).start()
