"""These helpers learn options from pages in memory, and run what was learned on other pages."""

import json

from scraperd.model.options import Options, apply_options
from scraperd.page.learner import learn
from scraperd.protocol.learning import LearningRequest, SamplePage
from tests.page.reading import URL, read

MENU = "<nav><ul>" + "".join(f"<li><a href=/m/{n}>Department {n}</a>" for n in range(14)) + "</ul></nav>"
TEAS = ["Assam Gold", "Ceylon Uva", "Darjeeling", "Earl Grey", "Genmaicha", "Keemun Hao Ya"]


def page(body, lang="en"):
    return f"<!doctype html><html lang={lang}><title>Teas</title><body>{MENU}{body}"


def _sent(body):
    if not isinstance(body, str):
        return json.dumps(body), "application/json"
    return body, "application/xml" if body.startswith("<?xml") else "text/html; charset=utf-8"


def sample(body, known_rows=(), url=URL.href):
    text, content_type = _sent(body)
    return SamplePage(url, [("Content-Type", content_type)], text.encode(), list(known_rows))


def suggestion(*bodies, examples=None, **given):
    return learn(LearningRequest([sample(each) for each in bodies], apply_options(Options(), given), examples or {}))


def learned(*bodies, examples=None, **given):
    found = suggestion(*bodies, examples=examples, **given)
    assert found.failure is None
    return found.options


def rows(body, options):
    found = read(*_sent(body), **options)
    return [found.fields] if found.items is None else found.items


def column(body, options, name):
    return [row[name] for row in rows(body, options)]


def repaired(old, new, **options):
    """Returns the repair of options that were run on the old page."""
    pages = [sample(new, rows(old, options))]
    return learn(LearningRequest(pages, apply_options(Options(), options), is_repair=True))
