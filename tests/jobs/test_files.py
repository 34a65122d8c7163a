"""Tests how a job file is read and checked, and that `run` writes the outputs that it asks for."""

import datetime
import json
from pathlib import Path

import pytest

from scraperctl import BadInput
from scraperctl.exports.request import ExportRequest
from scraperctl.jobs.check import check_job
from scraperctl.jobs.file import load_job
from scraperctl.jobs.outputs import Placeholders, overridden
from tests.support.shop import Shop, shelf

URL = "https://teas.example/"
TEAS = 'each = "li"\nfields = { tea = "css:i", price = "css:b >> number" }\n'


def fault_of(path):
    with pytest.raises(BadInput) as caught:
        check_job(load_job(path))
    assert str(caught.value).startswith(str(path))
    return str(caught.value)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('dellay = "1s"', "unknown key dellay. Did you mean delay?"),
        ('[[outputs]]\nto = "a.csv"', "Did you mean output?"),
        ('columns = ["a"]', "belongs under a line [[output]]"),
        ('max_wait = "soon"', "bad value for max_wait"),
        ('list = "more.txt"', "urls and list both"),
        ('each = "li["\nfields = { a = "css:a" }', "`each` cannot be 'li['"),
        ('fields = { a = "css:a >> numbr" }', "Did you mean number?"),
        (TEAS + 'key = "tee"', "`key` names tee, and there is no such field. Did you mean tea?"),
        (TEAS + '[[output]]\ncolumns = ["Cost=prise"]', "output 1: the results have no column prise. Did you"),
        (TEAS + '[[output]]\nto = "a.csv"\n[[output]]\nchange = true', "output 2: unknown output key change."),
        (TEAS + '[[output]]\nto = "a.csv"\nkey = "tea"', "move it to the top of the file"),
        ('[[output]]\nto = "{dat}.csv"', "{dat} stands for nothing. Did you mean date?"),
        ('output = ["a.csv", "./a.csv"]', "two outputs go to"),
        ('output = "teas.toml"', "which the job reads"),
        ('form = { q = "{term}" }', "the list has no such column"),
        ('preset = "shop"\neach = "li["', "`each` cannot be"),
    ],
)  # fmt: skip
def test_a_fault_is_named_with_its_file_and_key(write_job, text, said):
    assert said in fault_of(write_job(text, URL))


def test_a_file_name_among_the_urls_is_refused(write_job):
    assert "goes in `list`" in fault_of(write_job('urls = ["my list"]'))


def test_the_list_is_found_beside_the_job_and_its_columns_are_checked(write_job, tmp_path):
    assert "teas.list" in fault_of(write_job(""))
    (tmp_path / "teas.list").write_text(f"url,origin\n{URL},Assam\n")
    check_job(load_job(write_job('[[output]]\ncolumns = ["origin", "title"]')))
    assert "Did you mean origin?" in fault_of(write_job('list = "teas.list"\n[[output]]\ncolumns = ["orign"]'))


def test_a_job_is_named_after_its_file_and_compares_itself_if_it_has_a_key_or_changes(write_job):
    def since(text, **options):
        return load_job(write_job(TEAS + text, URL), options).task_options().get("since")

    assert [since(""), since('key = "tea"'), since("[[output]]\nchanges = true", name="x")] == [None, "teas", "x"]
    assert load_job(write_job("", URL, name="2024")).options["name"] == "2024.toml"


def test_export_flags_change_the_outputs_or_take_their_place(write_job):
    outputs = load_job(write_job('[[output]]\nto = "a.csv"\n[[output]]\nto = "b.csv"\nchanges = true', URL)).outputs
    assert [it.request.ok for it in overridden(outputs, ExportRequest(ok=True), data_only=True)] == [True, False]
    [only] = overridden(outputs, ExportRequest(to="c.csv"), data_only=True)
    assert only.request == ExportRequest(to="c.csv", data_only=True)


def test_a_name_cannot_lead_an_output_out_of_its_folder():
    assert Placeholders("../a/b", datetime.date(2024, 3, 9), 7).fill("{name}/{date}-{id}") == "_._a_b/2024-03-09-7"


def test_run_writes_every_output_of_a_good_run_and_none_of_a_bad_one(shared_daemon, site, write_job, tmp_path):
    shop = Shop(site, {"all": shelf([("sencha", 4), ("assam", 3)])})
    outputs = '[[output]]\nto = "all.csv"\n[[output]]\nto = "new/{name}-{id}.jsonl"\nchanges = true\n'
    job = write_job(TEAS + 'key = "tea"\n' + outputs, shop.url("all"))
    shared_daemon.ctl("run", job, "--field", "price=css:b >> text")
    table = f"tea,price,url,error\nsencha,4,{shop.url('all')},\nassam,3,{shop.url('all')},\n"
    assert (tmp_path / "all.csv").read_text() == table
    changes = tmp_path / "new" / f"teas-{shared_daemon.client.show('teas')['id']}.jsonl"
    assert [json.loads(line)["price"] for line in changes.read_text().splitlines()] == ["4", "3"]
    shop.pages["all"] = 500
    shared_daemon.ctl("run", job, code=4)
    assert (tmp_path / "all.csv").read_text() == table and list(changes.parent.glob("*.jsonl")) == [changes]


def test_later_options_files_override_earlier_ones_key_by_key(shared_daemon, site, write_job):
    first = write_job('delay = 0\n[fields]\na = "css:p"\nb = "css:title"', name="first")
    second = write_job('[fields]\na = "css:title >> re:-(.)"', name="second")
    tried = shared_daemon.ctl("try", site.url("/page/x-y"), "--options", first, "--options", second, "--json")
    assert json.loads(tried.stdout)["result"]["fields"] == {"a": "y", "b": "x-y"}


def test_the_manuals_job_is_valid(write_job):
    manual = (Path(__file__).parents[2] / "docs/reference/jobs.md").read_text()
    check_job(job := load_job(write_job(manual.split("```toml\n")[1].split("```")[0])))
    assert len(job.options["level"]) == 3 and len(job.outputs) == 2


@pytest.mark.parametrize(
    ("data", "said"),
    [
        ('each = "li:contains(Größe)"'.encode("cp1252"), "is not in UTF-8"),
        ("each = “li”".encode(), "left double quotation mark"),
        ('each =\u00a0"li"'.encode(), "no-break space"),
        (f'urls = "{URL}"\nkey = "TEA"\n{TEAS}'.encode(), "Did you mean tea?"),
    ],
)
def test_a_file_as_a_word_processor_saves_it_is_refused_with_the_cause(tmp_path, data, said):
    (path := tmp_path / "teas.toml").write_bytes(data)
    assert said in fault_of(path)


def test_try_takes_the_first_row_of_a_jobs_list_with_its_columns(shared_daemon, site, write_job, tmp_path):
    (tmp_path / "teas.list").write_text(f"url,sort\n{site.url('/page/a')},green\n")
    shared_daemon.ctl("try", write_job('delay = 0\nform = { q = "{sort}" }'))
    assert [request.body for request in site.requests()] == [b"q=green"]


def test_an_output_that_is_written_elsewhere_still_finds_its_secret_beside_the_job(write_job, tmp_path):
    (tmp_path / "pw").write_text("hunter22")
    outputs = load_job(write_job('output = ["a.csv", "postgresql://ann:{file:pw}@db.test/shop"]', URL)).outputs
    run = Placeholders("teas", datetime.date(2024, 3, 9))
    addresses = [it._replace(written_under=Path("/out")).plan(run).destination.address for it in outputs]
    assert addresses == ["/out/a.csv", "postgresql://ann:hunter22@db.test/shop"]
