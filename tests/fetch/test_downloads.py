"""--download gives the file that was linked, whatever its size, and never a web page in its place."""

import contextlib
import gzip
import random
import sqlite3
import time

import pytest

from tests.support.daemon import eventually
from tests.support.site import linking, moved, reply, sequence, titled

MIB = 2**20
FILM = random.Random(1).randbytes(11 * MIB + 5)  # over the default --max-size


def file(body, kind="application/octet-stream", **headers):
    return reply(body, headers={"Content-Type": kind} | {name.replace("_", "-"): it for name, it in headers.items()})


def download(daemon, site, target, route, **options):
    """Downloads one file. Returns the task, and the file's result."""
    site.route(target, route)
    task = daemon.add([site.route("/", linking(target))], download="a", **options)
    daemon.finish(task)
    return task, list(daemon.client.results(task))[1]


def bodies(daemon, task):
    return [b"".join([page["body"], *page["rest"]]) for page in daemon.client.page_streams(task)]


@pytest.mark.both_stores
def test_a_large_file_is_saved_whole_and_outlasts_the_task_that_fetched_it(shared_daemon, site, tmp_path):
    def film(request):
        return reply(status=304) if "if-none-match" in request.headers else file(FILM, ETag='"1"')

    first, _ = download(shared_daemon, site, "/film.mp4", film, name="films", since="films")
    second, result = download(shared_daemon, site, "/film.mp4", film, name="films", since="films")
    assert result["status"] == 304
    shared_daemon.client.delete(first)
    shared_daemon.ctl("results", second, "--save-to", tmp_path)
    assert [saved.read_bytes() == FILM for saved in tmp_path.rglob("film.mp4")] == [True]
    assert [page["body"] == FILM for page in shared_daemon.client.pages(second)] == [True]


def test_the_chunks_of_failed_and_deleted_downloads_are_purged(daemon, site):
    cut_short = file(FILM)[: 3 * MIB]
    task, result = download(
        daemon, site, "/film.mp4", sequence(cut_short_then_closed(cut_short), file(FILM)), retries=1
    )
    assert (result["attempts"], bodies(daemon, task) == [FILM]) == (2, True)
    daemon.client.delete(task)
    with contextlib.closing(sqlite3.connect(daemon.folder / "state/scraperd.db")) as store:
        eventually(lambda: not store.execute("SELECT 1 FROM chunks UNION ALL SELECT 1 FROM bodies").fetchall())


def cut_short_then_closed(data):
    return lambda request: request.connection.sendall(data)


def test_a_large_kept_page_is_read_again_offline(shared_daemon, site):
    url = site.route("/", titled("Long", f"<!-- {'x' * 3 * MIB} --><b>end</b>"))
    shared_daemon.finish(task := shared_daemon.add([url], keep_pages=True))
    copy = shared_daemon.client.copy(task, {"offline": True, "fields": {"last": "css:b"}})["task"]["id"]
    shared_daemon.finish(copy)
    assert [result["fields"] for result in shared_daemon.client.results(copy)] == [{"last": "end"}]


def test_a_download_may_take_longer_than_the_timeout_while_it_makes_progress(shared_daemon, site):
    def slowly(request):
        whole = file(FILM[: 4 * MIB])
        for start in range(0, len(whole), MIB // 2):
            request.connection.sendall(whole[start : start + MIB // 2])
            time.sleep(0.4)

    _, result = download(shared_daemon, site, "/film.mp4", slowly, timeout=2)
    assert result["ok"] and result["elapsed_ms"] > 2000


@pytest.mark.parametrize("limit", [{"max_size": "10MiB"}, {"max_download_size": "1MB"}])
def test_a_limit_that_the_user_sets_holds_for_downloads(shared_daemon, site, limit):
    assert download(shared_daemon, site, "/film.mp4", file(FILM), **limit)[1]["error"] == "too_large"


@pytest.mark.parametrize("layers", [1, 2])
@pytest.mark.parametrize(("target", "kind"), [("/a.tar.gz", "application/x-tar"), ("/get", "application/gzip")])
def test_a_gzip_file_stays_compressed_once(shared_daemon, site, target, kind, layers):
    archive = gzip.compress(b"leaf" * 100)
    sent = archive if layers == 1 else gzip.compress(archive)
    task, _ = download(shared_daemon, site, target, file(sent, kind, Content_Encoding="gzip"))
    assert bodies(shared_daemon, task) == [archive]


def test_any_other_file_is_decompressed(shared_daemon, site):
    task, _ = download(shared_daemon, site, "/a.csv", file(gzip.compress(b"a,b"), "text/csv", Content_Encoding="gzip"))
    assert bodies(shared_daemon, task) == [b"a,b"]


@pytest.mark.parametrize(
    ("target", "route", "options"),
    [
        ("/prices.pdf", titled("Back soon"), {}),
        ("/prices.xlsx?v=2", file(b"\n<!-- x --><html><p>Back soon", "application/vnd.ms-excel"), {}),
        ("/prices.csv", reply("<br />\n<b>Fatal error</b>"), {}),
        ("/report.pdf", file(b'{"error": 1}', "application/json"), {}),
        ("/get?id=1", moved("/signin"), {}),
        ("/get?id=2", titled("Closed", "<p class=closed>"), {"fail_if": ".closed"}),
    ],
)
def test_a_web_page_in_place_of_a_file_is_a_failure(shared_daemon, site, target, route, options):
    site.route("/signin", titled("Sign in", "<form><input name=p type=password></form>"))
    assert download(shared_daemon, site, target, route, **options)[1]["error"] == "unwanted"


@pytest.mark.parametrize(
    ("target", "route"),
    [("/guide", titled("Guide")), ("/a.pdf", reply(b"%PDF-1.4")), ("/a.svg", reply("<svg><title>"))],
)
def test_a_wanted_web_page_and_a_mislabelled_file_are_downloaded(shared_daemon, site, target, route):
    assert download(shared_daemon, site, target, route)[1]["ok"]


@pytest.mark.parametrize(
    "image",
    [
        '<img src="data:image/gif;base64,R0lGODlh" data-src="/pot.jpg">',
        '<img src="/blank.gif" data-lazy-src="/pot.jpg">',
        '<img data-original="/pot.jpg">',
        '<img src="/blank.gif" data-srcset="/small.jpg 300w, /pot.jpg 900w">',
        '<img srcset="/small.jpg, /pot.jpg 2x">',
        '<img src="/pot.jpg" data-lazy="true" srcset="/small.jpg 300w">',
    ],
)
def test_a_lazy_image_gives_its_real_source(shared_daemon, site, image):
    shared_daemon.finish(task := shared_daemon.add([site.route("/", titled("Pots", image))], download="img"))
    assert [result["url"] for result in shared_daemon.client.results(task)][1:] == [site.url("/pot.jpg")]
