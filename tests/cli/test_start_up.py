"""Tests that a small run starts no more than it needs, since starting is most of the time that it takes."""

import re

import pytest

from scraperctl.jobs.file import Job

LOG_IMPORTS = {"PYTHONPROFILEIMPORTTIME": "1"}
HEAVY = """
    babel cryptography dateparser html5lib html_to_markdown jmespath lxml openpyxl prometheus_client
    psycopg publicsuffixlist pyarrow pypdfium2 python_calamine resiliparse rich trafilatura turbohtml warcio xlsxwriter
    scraperd.browser scraperd.engine.render scraperd.formats.xml scraperd.page.extraction scraperd.page.steps
"""


def test_a_run_for_titles_imports_no_heavy_library(unstarted, machine, site):
    daemon = unstarted.configure(engines=1).start(env=LOG_IMPORTS)
    done = machine.ctl("--socket", daemon.socket, "run", site.url("/page/Tea"), env=LOG_IMPORTS)
    imported = set(re.findall(r"(?m)^import time:.*\| +(\S+)$", done.stderr + daemon.log()))
    assert '"Tea"' in done.stdout
    assert {"scraperctl.jobs.run", "scraperd.supervisor.daemon", "scraperd.engine.core"} <= imported
    assert not imported & set(HEAVY.split())


@pytest.mark.parametrize(
    ("urls", "options", "is_small"),
    [
        (20, {}, True),
        (20, {"fields": {"heading": "css:h1"}}, True),
        (2000, {}, False),
        (1, {"depth": 2}, False),
        (1, {"sitemap": True}, False),
        (1, {"render": True}, False),
    ],
)
def test_a_job_is_small_only_if_its_list_is_short_and_it_follows_no_links(tmp_path, urls, options, is_small):
    listed = tuple(f"https://shop.test/{number}" for number in range(urls))
    (path := tmp_path / "urls.txt").write_text("\n".join(listed))
    for given in ({"urls": listed}, {"sources": listed}, {"sources": (str(path),)}):
        assert Job(options=options, **given).is_small() == is_small


@pytest.mark.parametrize("source", ["-", "/dev/null"])
def test_a_list_of_unknown_length_is_no_small_job(source):
    assert not Job(options={}, sources=(source,)).is_small()
