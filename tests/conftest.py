import contextlib

import gevent
import hypothesis
import pytest

from scraperd.browser.launcher import find_program
from scraperd.model.config import Browser
from scraperd.model.errors import Refused
from tests.support.daemon import Daemon, eventually
from tests.support.nameserver import NameServer
from tests.support.postgres import Postgres
from tests.support.site import Site

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="also run the tests that start a PostgreSQL server")


def pytest_configure(config):
    config.addinivalue_line("markers", "postgres: needs PostgreSQL, and runs only with --postgres")
    config.addinivalue_line("markers", "both_stores: runs on SQLite and, with --postgres, on PostgreSQL too")
    config.addinivalue_line("markers", "browser: needs Chromium, and is skipped without it")


def has_browser():
    with contextlib.suppress(Refused):
        return find_program(Browser())


def pytest_runtest_setup(item):
    if item.get_closest_marker("browser") and not has_browser():
        pytest.skip("needs Chromium")


def pytest_terminal_summary(terminalreporter):
    if not has_browser():
        terminalreporter.write_line("The tests of rendering were skipped: install the package chromium-headless-shell.")


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_stores") and "store" in metafunc.fixturenames:
        stores = ["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)]
        metafunc.parametrize("store", stores, indirect=True, scope="module")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--postgres"):
        items[:] = [item for item in items if not item.get_closest_marker("postgres")]


def pytest_make_parametrize_id(val, argname):
    """Bytes make unreadable ids, and gzip's differ from second to second, which breaks parallel runs."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(autouse=True)
def _current_loop_time():
    """gevent's clock stands still during tests that do not use it, which would make the next timeout fire at once."""
    gevent.get_hub().loop.update_now()


@pytest.fixture
def site():
    with contextlib.closing(Site()) as site:
        yield site


@pytest.fixture
def names():
    with contextlib.closing(NameServer()) as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    with contextlib.closing(Postgres(fsync="off", max_connections=200)) as server:
        yield server.start()


@pytest.fixture(scope="module")
def store(request):
    """A function that returns the `store` setting for a new daemon: a new PostgreSQL database, or None for SQLite."""
    is_postgres = getattr(request, "param", "sqlite") == "postgres"
    return request.getfixturevalue("postgres").new_database if is_postgres else lambda: None


@pytest.fixture
def unstarted(store):
    with contextlib.closing(Daemon(store())) as daemon:
        yield daemon


@pytest.fixture
def daemon(unstarted):
    return unstarted.start()


@pytest.fixture(scope="module")
def shared_daemon(store):
    """One daemon for a module's many small cases, with slots to spare."""
    with contextlib.closing(Daemon(store())) as daemon:
        yield daemon.configure("max_active_tasks = 50").start()


@pytest.fixture
def queue(shared_daemon):
    """The module's daemon, with no tasks and one slot."""
    client = shared_daemon.client
    for task in client.list("all"):
        client.delete(task["id"], force=True)
    client.slots(1)
    eventually(lambda: not client.fetchers())  # no permit is held from the test before
    return shared_daemon
