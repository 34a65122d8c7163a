"""Hides a task's secrets in what a fetch reports, since a page, a redirect or an error may repeat one."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from scraperd.engine.fetch.context import Attempt
from scraperd.model.secrets import Masker
from scraperd.model.text import without_password
from scraperd.protocol.engine_messages import Record

_RESULT_VALUES = ("final_url", "content_type", "title", "redirects", "fields", "items")


def hide_in_result(masker: Masker, attempt: Attempt) -> None:
    """Hides the secrets in the attempt's result, before that is compared with the previous run's or encoded."""
    result, output = attempt.result, attempt.output
    real_values = result.fields, result.items
    for name in _RESULT_VALUES:
        setattr(result, name, masker.value(getattr(result, name)))
    if (keys := masker.value(output.item_keys)) != output.item_keys:
        renamed = dict(zip(output.item_keys, keys, strict=True))
        result.items = [{renamed.get(key, key): value for key, value in item.items()} for item in result.items or ()]
        output.item_keys = keys
    if attempt.compiled.next_level and real_values != (result.fields, result.items):
        attempt.revalidation.validators = None  # After a 304, the next level would get links with *** in them.
    if saved := attempt.revalidation.validators:
        links = [saved.next, saved.next_url, saved.links, saved.downloads, saved.sitemaps]
        if masker.value(links) != links:  # After a 304, the next run would use and show a secret that it does not know.
            attempt.revalidation.validators = None
    result.detail, output.anchors = masker.value(result.detail, masker.message), masker.value(output.anchors)
    if output.incomplete:
        output.incomplete = replace(output.incomplete, message=masker.message(output.incomplete.message))
    if kept := output.kept_page:
        kept.url, kept.reason, kept.headers = masker.value((kept.url, kept.reason, kept.headers))
    if attempt.trace.steps:
        attempt.trace.steps[:] = [_hidden_step(masker, step) for step in attempt.trace.steps]


def _hidden_step(masker: Masker, step: dict[str, Any]) -> dict[str, Any]:
    return {key: fact if key == "step" else masker.value(fact, masker.message) for key, fact in step.items()}


def hide_in_record(masker: Masker, attempt: Attempt, record: Record) -> None:
    """Hides the secrets in the rest of an outcome: its entry, the URLs that it adds, and its counts."""
    record.entry = masker.entry(attempt.entry)
    record.url = record.url and without_password(record.entry.url)[:500]
    for link in record.links:
        masker.hide_in_new_url(link)
    if record.page_stats:
        record.page_stats.landing = masker.value(record.page_stats.landing)


def hide_in_body(
    masker: Masker, pieces: Iterable[bytes], content_type: str, real: list[bytes] | None
) -> Iterator[bytes]:
    """Yields a body as it is to be kept. If `real` is given, the pieces are added to it unchanged, for extraction."""

    def remembered() -> Iterator[bytes]:
        for piece in pieces:
            if real is not None:
                real.append(piece)
            yield piece

    is_text = content_type.startswith("text/") or content_type.partition(";")[0].endswith(("json", "xml"))
    if real is None and not is_text:  # Changing any byte of a zip or a PDF would corrupt it.
        return iter(pieces)
    return masker.stream(remembered(), is_text=is_text)
