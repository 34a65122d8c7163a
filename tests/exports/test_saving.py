"""Saving pages and downloads with --save-to."""

import errno
import json
import os

import pytest

from scraperctl.exports.file_names import name_from_headers, page_path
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


PDF, WEBP, ZIP = b"%PDF-1.7", b"RIFF\0\0\0\0WEBPVP8 ", b"PK\3\4\x14\0\0\0"
HTML = b"<!-- hi -->\n<!DOCTYPE html><title>Sign in</title>"
OFFICE = "application/vnd.openxmlformats-officedocument"


def saved(folder, urls, options=None, inputs=None, *, status=200, error=None, name=None, body=b"%d"):
    """Saves each URL with its index as its body, and returns the files' paths."""
    results = [
        {"n": n, "url": url, "content_type": "image/png", "error": error, "input": inputs and inputs[n]}
        for n, url in enumerate(urls)
    ]
    headers = [("content-disposition", f'attachment; filename="{name}"')] if name else []
    pages = (
        {"n": n, "status": status, "headers": headers, "body": b"", "rest": iter([body % n])} for n in range(len(urls))
    )
    return [result["file"] for batch in with_files_saved([results], pages, options or {}, folder) for result in batch]


def saved_fields(folder, spec, **values_by_url):
    results = [{"n": 0, "url": SITE + url, "error": None, **values} for url, values in values_by_url.items()]
    [batch] = with_files_saved([results], iter(()), {"fields": {"body": spec}}, folder, "body")
    return [result["file"] for result in batch]


def test_a_plain_url_gives_a_plain_path(tmp_path):
    urls = [f"{SITE}/a/tea.png", "http://a.example:81/x.png"]
    assert saved(tmp_path, urls) == ["a.example/a/tea.png", "a.example_81/x.png"]


@pytest.mark.parametrize(
    ("target", "content_type", "head", "name"),
    [
        ("/", "application/pdf; x=1", b"", "index.pdf"),
        ("/get.php?id=1", f"{OFFICE}.spreadsheetml.sheet", ZIP, "get.xlsx"),
        ("/get", "application/epub+zip", ZIP, "get.epub"),
        ("/get", "Application/XML", b"<a/>", "get.xml"),
        ("/get", "application/vnd.api+json", b"{}", "get.json"),
        ("/get", "application/octet-stream", PDF, "get.pdf"),
        ("/get", "text/html", ZIP, "get.zip"),
        ("/get", None, b"unknown", "get.bin"),
        ("/get", "text/csv", b"GIFT CARD,10", "get.csv"),
        ("/pdf/2603.01234v2", "application/pdf", b"", "2603.01234v2.pdf"),
        ("/john.doe", "text/html", b"", "john.doe.html"),
        ("/tea.jpg", "image/jpeg", WEBP, "tea.webp"),
        ("/tea.JPEG", "image/jpeg", b"", "tea.JPEG"),
        ("/prices.pdf", "application/pdf", HTML, "prices.html"),
        ("/prices.pdf", "text/html", PDF, "prices.pdf"),
        ("/prices.csv", "text/html", b"a,b", "prices.csv"),
        ("/prices.csv", "application/vnd.ms-excel", b"a,b", "prices.csv"),
        ("/x.tar.gz", "text/plain", b"\x1f\x8b\x08\0", "x.tar.gz"),
        ("/x.whl", "application/zip", ZIP, "x.whl"),
    ],
)
def test_a_files_extension_is_that_of_its_real_type(target, content_type, head, name):
    assert page_path(SITE + target, "", content_type, head).plain_name == name


@pytest.mark.parametrize(
    ("header", "name"),
    [
        ('attachment; filename="a; b.pdf"', "a; b.pdf"),
        ("inline;FileName=a.pdf", "a.pdf"),
        ("attachment; filename=\"e.pdf\"; filename*=UTF-8''%E2%82%AC.pdf", "€.pdf"),
        ('attachment; filename="th\xc3\xa9%20vert.pdf"', "thé vert.pdf"),
        ('attachment; filename="th\xe9.pdf"', "thé.pdf"),
        ('attachment; filename="../..%2Fetc/.profile"', "profile"),
        ('attachment; filename="C:\\files\\a.pdf"', "a.pdf"),
        ("attachment", ""),
    ],
)
def test_the_servers_name_for_a_file_is_read_without_any_folder(header, name):
    assert name_from_headers([("Content-Disposition", header)]) == name


def test_a_file_keeps_the_servers_name_and_never_replaces_another_urls_file(tmp_path):
    one, two, three = (f"{SITE}/get?id={n}" for n in (1, 2, 3))
    first = saved(tmp_path, [one, two], name="My tea.png")
    assert first[0] == "a.example/My_tea.png" != first[1]
    later = saved(tmp_path, [three, two, one], name="My tea.png", body=b"new %d")
    assert [(tmp_path / file).read_text() for file in later] == ["new 0", "new 1", "new 2"]
    assert later[1] == first[1] and later[0] not in first
    assert later[2] == first[0] or (tmp_path / first[0]).read_text() == "0"  # if the file system has no attributes


def test_without_extended_attributes_a_named_file_is_replaced_only_by_the_same_content(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOTSUP, "not supported")

    monkeypatch.setattr(os, "setxattr", unsupported)
    for _ in range(2):
        assert saved(tmp_path, [f"{SITE}/1"], name="tea.png") == ["a.example/tea.png"]
    assert saved(tmp_path, [f"{SITE}/2"], name="tea.png", body=b"other %d") != ["a.example/tea.png"]
    assert (tmp_path / "a.example/tea.png").read_text() == "0"


@pytest.mark.parametrize(
    ("spec", "extension"), [("main >> markdown", ".md"), ("css:p >> html", ".html"), ("css:.markdown", ".txt")]
)
def test_a_saved_field_is_named_after_its_page_and_its_spec(tmp_path, spec, extension):
    pages = {url: {"fields": {"body": url}} for url in ("/a", "/a.html", "/a/", "/a/index", "/a?p=2")}
    files = saved_fields(tmp_path, spec, **pages)
    assert files[:3] == [f"a.example/{name}{extension}" for name in ("a", "a.html", "a/index")]
    assert [(tmp_path / file).read_text() for file in files] == [f"{url}\n" for url in pages]


def test_a_saved_field_joins_a_pages_items_and_skips_empty_and_failed_pages(tmp_path):
    pages = {
        "/items": {"items": [{"body": "a"}, {"body": None}, {"body": ["b", "c"]}]},
        "/empty": {"fields": {"body": None}},
        "/failed": {"fields": {"body": "Back soon"}, "error": "missing"},
    }
    assert saved_fields(tmp_path, "css:p", **pages) == ["a.example/items.txt", None, None]
    assert (tmp_path / "a.example/items.txt").read_text() == "a\n\nb\n\nc\n"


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


@pytest.mark.parametrize("failure", [{"status": 404}, {"error": "unwanted"}, {"error": "missing"}])
def test_a_failed_page_does_not_replace_a_good_file(tmp_path, failure):
    [file] = saved(tmp_path, [f"{SITE}/a.png"])
    other, same = saved(tmp_path, [SITE, f"{SITE}/a.png"], **failure)
    assert same is None and (other is not None) == (failure == {"error": "missing"})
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


def test_a_bad_run_adds_files_but_replaces_none(tmp_path):
    def save(text, *names, is_bad=False):
        results = [{"n": 0, "url": f"{SITE}/{name}", "error": None, "fields": {"body": text}} for name in names]
        list(with_files_saved([results], iter(()), {"fields": {"body": "main"}}, tmp_path, "body", is_bad=is_bad))

    save("good", "a")
    save("Back soon", "a", "b", is_bad=True)
    assert [file.read_text() for file in sorted(tmp_path.rglob("*.txt"))] == ["good\n", "Back soon\n"]
