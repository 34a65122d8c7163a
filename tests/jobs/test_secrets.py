"""Tests that {env:NAME} and {file:PATH} reach the site, and that their values appear nowhere else."""

import html
import json
from base64 import b64encode, urlsafe_b64encode
from pathlib import Path
from urllib.parse import parse_qs, quote, quote_plus, unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scraperctl import BadInput, load_job, run_job
from scraperctl.exports.destination import parse_destination
from scraperd.engine.fetch.secrets import hide_in_body
from scraperd.model.options import Options, apply_options, check_options, shown_options
from scraperd.model.secrets import Masker
from scraperd.system.files import with_files_read
from scraperd.system.secrets import SecretReader, with_secrets_read
from tests.support.site import moved, titled

TOKEN = 'k3y/+ &é"{}=t0ken'
MASKER = Masker({TOKEN: "{env:KEY}", "right": "{env:WORD}", "7": "{env:PAGE}"})


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("KEY", TOKEN)


@pytest.mark.parametrize(
    "spell", [str, quote, quote_plus, lambda it: quote(quote(it)), html.escape, lambda it: json.dumps(it)[1:-1]]
)
def test_a_secret_is_hidden_however_it_is_escaped(spell):
    assert MASKER.text(f"a{spell(TOKEN)}b") == "a***b"


@pytest.mark.parametrize(
    "encode", [b64encode, urlsafe_b64encode, lambda data: quote(b64encode(data), safe="").encode()]
)
@pytest.mark.parametrize("before", ["", "a:", "an:", "ann:"])
def test_a_secret_is_hidden_in_base64_wherever_it_begins(encode, before):
    assert MASKER.text(encode(TOKEN.encode()).decode()) == "***"
    start, end = MASKER.text(encode(f"{before}{TOKEN}:x".encode()).decode()).split("***")
    assert len(start) <= len(before) + 2 and len(unquote(end)) <= 7


@pytest.mark.parametrize("escape", ["%{:02x}", "%{:02X}"])
def test_a_secret_is_hidden_if_even_its_letters_are_percent_encoded(escape):
    assert MASKER.text("t=" + "".join(map(escape.format, TOKEN.encode()))) == "t=***"


def test_a_short_secret_leaves_other_words_and_numbers_alone():
    assert MASKER.text("Copyright 7, pw=right, pw%3Dright") == "Copyright 7, pw=***, pw%3D***"


def test_a_secret_that_a_message_cuts_off_is_hidden():
    assert MASKER.message(f"it gave {TOKEN[:9]}… and more") == "it gave ***… and more"


@given(st.lists(st.sampled_from([TOKEN, "right", "Copy", " ", "." * 700]), max_size=12), st.integers(1, 900))
def test_a_body_is_hidden_alike_wherever_its_pieces_end(parts, size):
    body = "".join(parts).encode()
    pieces = (body[at : at + size] for at in range(0, len(body), size))
    assert b"".join(MASKER.stream(pieces, is_text=True)).decode() == MASKER.text(body.decode())


@pytest.mark.parametrize(
    ("url", "expanded"),
    [
        ("https://a.test/?k={env:V}", "https://a.test/?k=a%2Fb%3Ac%40d%3F"),
        ("https://a.test/{env:V}/x", "https://a.test/a/b:c@d%3F/x"),
        ("ann:{env:V}@a.test:8080", "ann:a%2Fb:c%40d%3F@a.test:8080"),
        ("{env:V}", "a/b:c@d?"),
        ("https://a.test/{{env:V}}", "https://a.test/{env:V}"),
    ],
)
def test_a_value_is_escaped_for_its_place_in_a_url(monkeypatch, url, expanded):
    monkeypatch.setenv("V", "a/b:c@d?")
    assert SecretReader(Path()).url(url) == expanded


def test_a_secret_cannot_change_a_body_or_refer_to_another(monkeypatch, tmp_path):
    (tmp_path / "inner").write_text("{env:KEY}\r\n")
    given = {"json_body": '{"k": "{env:KEY}", "q": "{}", "i": "{file:inner}"}', "url_template": "https://a.test/"}
    options = apply_options(Options(), check_options(with_secrets_read(with_files_read(given, tmp_path))))
    assert options.body.filled({"": "{env:KEY}"}).data == {"k": TOKEN, "q": "{env:KEY}", "i": "{env:KEY}"}


@pytest.mark.parametrize(("text", "said"), [("{env:UNSET}", "UNSET, which is not set"), ("{file:none}", "{file:none}")])
def test_a_missing_secret_is_named(write_job, text, said):
    with pytest.raises(BadInput, match=said.replace("{", r"\{")):
        load_job(write_job(f'[[level]]\nheaders = {{ X-Key = "{text}" }}', "https://a.test/"))


def test_a_databases_url_may_hold_secrets():
    destination = parse_destination("postgresql://{env:KEY}:{env:KEY}@db.test/shop", stdout_is_terminal=False)
    assert quote(TOKEN, safe="") in destination.address and destination.name == "postgresql://***@db.test/shop"


def test_a_job_sends_its_secret_shows_it_nowhere_and_may_change_it(shared_daemon, site, write_job, monkeypatch):
    def echo(request):
        key, path = parse_qs(urlsplit(request.target).query)["k"][0], urlsplit(request.target).path
        if path == "/":
            return moved(f"/list?k={quote_plus(key)}")
        links = (f'<li><a href="/{name}?k={quote(key)}">{name}</a>' for name in ("tea", "{env:KEY}", "gone"))
        return None if path == "/gone" else titled(html.escape(key), "".join(links) * (path == "/list"))

    site.route("*", echo)
    levels = (
        '[[level]]\neach = "li"\nfollow = "a"\nfields = { link = "a::url(href)" }\n[[level]]\nfields.head = "title"'
    )
    job = write_job(
        f'key = "link"\nkeep_pages = true\nkeep_links = true\noutput = "a.csv"\n{levels}', site.url("/?k={env:KEY}")
    )
    client = shared_daemon.client
    task = run_job(job, client)
    assert {parse_qs(urlsplit(request.target).query)["k"][0] for request in site.requests()} == {TOKEN}
    assert [result["fields"].get("head") for result in client.results("teas")] == ["***", "***", None]
    loaded = load_job(job)
    shown = [
        task, client.log("teas"), client.failures(), *client.changes("teas"), *client.pages("teas"),
        *client.result_batches("teas", links=True, all_levels=True), client.try_url(loaded.urls[0], loaded.options),
        job.with_name("a.csv").read_text(), shared_daemon.log(),
    ]  # fmt: skip
    assert "k3y" not in repr(shown) and "t0ken" not in repr(shown)
    monkeypatch.setenv("KEY", "another-token")
    assert run_job(job, client)["changes"] == {"new": 0, "changed": 0, "gone": 0}


def test_a_list_cannot_ask_for_a_secret_and_a_copy_keeps_the_real_url(shared_daemon, site):
    site.route("*", titled("Fine"))
    task = shared_daemon.add(["{env:KEY}"], url_template=site.url("/{}?k={env:KEY}"))
    shared_daemon.finish(task)
    [result] = shared_daemon.finish(shared_daemon.client.copy(task)["task"]["id"])
    assert result["url"] == site.url("/%7Benv%3AKEY%7D?k=***")
    assert [request.target for request in site.requests()] == [f"/%7Benv%3AKEY%7D?k={quote(TOKEN, safe='')}"] * 2


def test_a_browser_action_types_its_secret_and_does_not_show_it():
    options = apply_options(Options(), check_options(with_secrets_read({"do": ["fill #key = {env:KEY}"]})))
    assert options.actions[0].filled({}).value == TOKEN and shown_options(options)["do"] == ("fill #key = ***",)


def test_a_binary_file_is_kept_as_it_is_even_if_it_holds_a_secrets_bytes():
    secret = TOKEN.encode()
    assert list(hide_in_body(MASKER, [b"PK" + secret], "application/zip", None)) == [b"PK" + secret]
    assert secret not in b"".join(hide_in_body(MASKER, [b"key " + secret], "text/csv", None))


def test_a_secret_that_is_posted_as_the_lists_value_is_hidden_in_its_column(
    shared_daemon, site, write_job, monkeypatch
):
    monkeypatch.setenv("OTHER", "hunter2hunter2")
    text = 'urls = ["{env:KEY}", "{env:OTHER}"]\ndelay = 0\nform = ["a={}", "b={value}"]\noutput = "out.csv"\n'
    task = run_job(write_job(f'{text}url_template = "{site.url("/page/a")}"', name="posted"), shared_daemon.client)
    assert [row["input"]["value"] for row in shared_daemon.client.results(task["id"])] == ["{env:KEY}", "{env:OTHER}"]
    posted = [parse_qs(request.body.decode()) for request in site.requests(target="/page/a")]
    assert sorted(form["a"] + form["b"] for form in posted) == [["hunter2hunter2"] * 2, [TOKEN] * 2]
