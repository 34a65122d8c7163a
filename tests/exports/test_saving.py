"""Saving pages and downloads with --save-to."""

import json

import pytest

from scraperctl.exports.file_names import file_path
from scraperctl.exports.saving import with_files_saved
from tests.support.site import reply, titled

SITE = "https://a.example"
TARGETS = [
    "/", "/index.html", "/a", "/a/", "/a//", "/a.png", "/a.png/b.png", "/a_png/b.png", "/a/tea.png", "/a/Tea.png",
    "/A/tea.png", "/a/tea.PNG", "/a/tea.png?", "/a/tea.png?size=2", "/a%2ftea.png", "/a/te%61.png", "/a//tea.png",
    "/%2e%2e%2f%2e%2e%2fout.png", "/..%5c/x.png", "/.bashrc", "/-rf", "/%00.png", "/" + "é" * 400, "/" + "é" * 401,
    "/d" * 900 + "/x.png", "/d" * 901 + "/x.png", ":8443/a.png", ":80/a.png", "_80/a.png", "./a.png",
]  # fmt: skip
URLS = [*(SITE + target for target in TARGETS), "http://a.example/a.png", "http://a.example:443/a.png", "http://../a"]


def saved(folder, urls, options=None, inputs=None, status=200):
    """Saves each URL with its index as its body, and returns the files' paths."""
    results = [
        {"n": n, "url": url, "content_type": "image/png", "input": inputs and inputs[n]} for n, url in enumerate(urls)
    ]
    pages = ({"n": n, "status": status, "body": b"%d" % n} for n in range(len(urls)))
    return [result["file"] for batch in with_files_saved([results], pages, options or {}, folder) for result in batch]


@pytest.mark.parametrize(
    ("url", "path"),
    [(f"{SITE}/a/tea.png", "a.example/a/tea.png"), ("http://a.example:81/x.tar.gz", "a.example_81/x.tar.gz")],
)
def test_a_plain_url_gives_a_plain_path(url, path):
    assert "/".join(file_path(url, "text/plain")) == path


def test_a_url_that_names_no_type_gets_the_extension_of_its_content():
    assert all(file_path(SITE + it, "application/pdf; x=1")[-1].endswith(".pdf") for it in ("/", "/get.php?id=1"))


def test_each_url_has_a_file_of_its_own_within_the_folder_whatever_the_order(tmp_path):
    files = saved(tmp_path / "in", URLS)
    assert [int((tmp_path / "in" / file).read_text()) for file in files] == list(range(len(URLS)))
    assert len({file.lower() for file in files}) == len(URLS) == sum(it.is_file() for it in tmp_path.rglob("*"))
    assert not any(part.startswith((".", "-")) for file in files for part in file.split("/"))
    assert saved(tmp_path / "in", URLS[::-1]) == files[::-1]


def test_each_body_that_is_posted_to_one_url_has_its_file(tmp_path):
    inputs, options = [{"value": "a"}, {"value": "b"}, {"value": "b"}], {"form": {"q": "{}"}}
    files = saved(tmp_path, [SITE] * 3, options, inputs)
    assert len(set(files)) == 3 and saved(tmp_path, [SITE] * 2, options, inputs[1:]) == files[1:]


def test_no_symbolic_link_leads_out_of_the_folder(tmp_path, capsys):
    inside, outside = tmp_path / "in", tmp_path / "out"
    (inside / "a.example/c.png").mkdir(parents=True)
    outside.mkdir()
    (inside / "a.example/a").symlink_to(outside)
    (inside / "a.example/b.png").symlink_to(outside / "b.png")
    files = saved(inside, [f"{SITE}/a/tea.png", f"{SITE}/b.png", f"{SITE}/c.png"])
    assert [(inside / file).read_text() for file in files] == ["0", "1", "2"] and not any(outside.iterdir())
    assert "in the way of 2 files" in capsys.readouterr().err


def test_an_error_page_does_not_replace_a_good_file(tmp_path):
    [file] = saved(tmp_path, [f"{SITE}/a.png"])
    assert saved(tmp_path, [SITE, f"{SITE}/a.png"], status=404) == [None, None]
    assert (tmp_path / file).read_text() == "0"


def test_run_keeps_and_saves_pages_and_a_field_named_file_keeps_its_value(shared_daemon, site, tmp_path):
    urls = [site.route("/lost", reply(status=404)), site.route("/tea", titled("Tea"))]
    flags = ["--delay", 0, "--field", "file=css:title", "--columns", "file,fields.file", "--follow"]
    lost, tea = map(json.loads, shared_daemon.ctl("run", *urls, *flags, "--save-to", tmp_path).stdout.splitlines())
    assert lost["file"] is None and tea["fields.file"] == "Tea"
    assert "<title>Tea" in (tmp_path / tea["file"]).read_text()


def test_what_cannot_be_saved_is_refused_and_an_unknown_extension_is_explained(shared_daemon, site, tmp_path):
    shared_daemon.finish(task := shared_daemon.add(site.pages(1)))
    assert "--keep-pages" in shared_daemon.ctl("results", task, "--save-to", tmp_path, code=2).stderr
    assert "as JSON Lines" in shared_daemon.ctl("results", task, "-o", tmp_path / "x.md").stderr
    assert shared_daemon.ctl("results", task, "-o", "/dev/null").stderr == ""
    assert "cannot write" in shared_daemon.ctl("run", site.url("/"), "--save-to", tmp_path / "x.md/y", code=2).stderr
