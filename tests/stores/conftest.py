"""Every test in this folder runs on SQLite and, with --postgres, on PostgreSQL."""

import pytest


@pytest.fixture(scope="module", params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def store(request):
    return request.getfixturevalue("postgres").new_database if request.param == "postgres" else lambda: None
