"""Every test in this folder runs on SQLite and, with --postgres, on PostgreSQL."""

import pytest

from tests.support.daemon import eventually


@pytest.fixture(scope="module", params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def store(request):
    return request.getfixturevalue("postgres").new_database if request.param == "postgres" else lambda: None


@pytest.fixture
def queue(shared_daemon):
    """The module's daemon, with no tasks and one slot."""
    client = shared_daemon.client
    for task in client.list("all"):
        client.delete(task["id"], force=True)
    client.slots(1)
    eventually(lambda: not client.fetchers())  # no permit is held from the test before
    return shared_daemon
