import contextlib

import pytest

from tests.support.daemon import Daemon


@pytest.fixture(scope="module")
def common():
    """One daemon, and so one browser, for a module's cases. Its pages can reach only their own test's hosts."""
    with contextlib.closing(Daemon()) as daemon:
        yield daemon.configure('max_active_tasks = 50\n[network]\ndeny = ["127.0.2.99/32"]', engines=1).start()
