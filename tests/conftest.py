import contextlib

import hypothesis
import pytest

from tests.support.daemon import Daemon
from tests.support.site import Site

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture
def site():
    with contextlib.closing(Site()) as site:
        yield site


@pytest.fixture
def unstarted():
    with contextlib.closing(Daemon()) as daemon:
        yield daemon


@pytest.fixture
def daemon(unstarted):
    return unstarted.start()


@pytest.fixture(scope="module")
def shared_daemon():
    """One daemon for a module's many small cases, with slots to spare."""
    with contextlib.closing(Daemon()) as daemon:
        yield daemon.configure("max_active_tasks = 50").start()
