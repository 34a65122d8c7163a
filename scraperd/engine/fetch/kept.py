"""Takes a result from a kept page, with no request."""

import zlib

import msgspec

from scraperd.engine.fetch import findings, reading
from scraperd.engine.fetch.visit import Visit
from scraperd.model.errors import FetchError, NotTried
from scraperd.model.result import KeptPage, Result
from scraperd.model.urls import parse_url
from scraperd.page.reader import open_reader
from scraperd.protocol.link import Job


def replay(visit: Visit, job: Job) -> tuple[Result, list[str]]:
    """The result, and the fields that were empty. A URL that gave no page gives the same failure again."""
    with visit.budget:
        reply = visit.tools.outbox.ask_for_kept(visit.work.id, job.n)
    if reply.failed:
        raise NotTried("the store cannot be read", 1.0)
    if reply.page is None:
        raise FetchError("not_kept", "the task that was copied has no kept page for this URL")
    kept = msgspec.msgpack.decode(reply.page, type=KeptPage)
    result, url, body = kept.result, parse_url(kept.url), kept.body
    if findings.role_of(job.entry, visit.options) == "sitemap":
        return result, [] if result.error else visit.options.field_names
    if url is None or body is None or result.error == "http":
        return result, []
    result.error = result.detail = None
    reader = open_reader(visit.recipe, url, kept.headers, links=False)
    try:
        page = reading.read(reader, [visit.parse(lambda: zlib.decompress(body))], visit.parse)
        reading.take_from(page, result, visit.options)
    except FetchError as error:
        result.error, result.detail = error.error, error.sentence
        return result, []
    return result, page.empty_fields
