"""Formats the output of `scraperctl try`: each step of the fetch in order, and then the result."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from scraperctl.display.text import Line, Span, Text, format_counts, labelled, labelled_group, line
from scraperd.model.result import is_empty
from scraperd.model.text import format_count, format_duration

Pairs = Iterator[tuple[str, Text | None]]

_UNLOADED_TYPES = ("image", "font", "media")
_MAX_SHOWN = 20  # how many links or items are listed; --json has them all


def try_report(trial: Mapping[str, Any]) -> list[Line]:
    """Returns the lines that `scraperctl try` prints for the daemon's reply, with a heading for each level of a job."""
    if "levels" not in trial:
        return _page_report(trial)
    lines: list[Line] = []
    for page in trial["levels"]:
        lines += [line(""), line(Span(f"Level {page['result']['level']}", "bold")), *_page_report(page)]
    return lines[1:]


def _page_report(trial: Mapping[str, Any]) -> list[Line]:
    steps = [pair for step in trial["steps"] if step["step"] != "links" for pair in _step(step)]
    links = [pair for step in trial["steps"] if step["step"] == "links" for pair in _links(step)]
    next_pages = [("Next page", _next_page(step)) for step in trial["steps"] if step["step"] in ("next", "no_next")]
    notes = [text for step in trial["steps"] if step["step"] == "field" for text in _explain_field(step)]
    found = [*_extracted_values(trial["result"]), *labelled_group("Steps", notes)]
    return labelled([*steps, *found, *next_pages, *links, ("Result", _result_line(trial["result"]))])


def _step(step: Mapping[str, Any]) -> Pairs:
    """Yields the label and text that describe one step of the fetch.

    Steps that are shown after the values yield nothing.
    """
    match step["step"]:
        case "robots":
            verdict = Span("allows", "green") if step["allowed"] else Span("forbids", "red")
            facts = [
                step["status"] and f"status {step['status']}",
                step["crawl_delay"] and f"Crawl-delay {format_duration(step['crawl_delay'])}",
            ]
            yield "robots.txt", line(verdict, " ", step["url"], _in_parentheses(facts))
        case "hop":
            status = Span(str(step["status"]), "red" if (step["status"] or 0) >= 400 else "green")
            facts = [step["content_type"], step["address"], f"{step['ms']:.0f}ms"]
            yield "Request", line(status, " ", _request(step), _in_parentheses(facts))
        case "render":
            yield from _rendering(step["requests"])
        case "action":
            outcome = Span(step["outcome"], {"done": "green", "skipped": "yellow"}.get(step["outcome"], "red"))
            yield "Action", line(outcome, " ", step["action"])
        case "scroll":
            yield "Scrolling", _scrolling(step)
        case "click":
            yield "Clicking", _clicking(step)
        case "shell":
            yield "Scripts", Span(f"The page looks like an empty shell that they fill: try {step['advice']}.", "yellow")
        case "form":
            forms = [", ".join(names) for names in step["inputs"]]
            yield from labelled_group("Login form", forms or [Span("none with a password input", "yellow")])
        case "submit":
            yield "Sending", line(", ".join(step["inputs"]), " to ", step["url"])
        case "fallback":
            yield "Fallback", line(step["url"], _in_parentheses([step["why"]]))
        case "error_page":
            yield "Title", step["title"]
            yield "Text", step["text"]
        case "charset":
            yield "Charset", line(step["charset"], _in_parentheses([f"source: {step['source']}"]))


def _rendering(requests: list[Mapping[str, Any]]) -> Pairs:
    """Describes the requests that a rendered page made, and points out those that answered JSON.

    Images, fonts and media are only counted, because a page may have hundreds.
    """
    unloaded = Counter(each["type"] for each in requests if each["type"] in _UNLOADED_TYPES and each["refused"])
    yield "Rendered", f"with {format_count(len(requests), 'request')}"
    yield from labelled_group("", (_page_request(each) for each in requests if each["type"] not in _UNLOADED_TYPES))
    yield "Not loaded", format_counts(unloaded)
    data = [_request(each) for each in requests if (each["content_type"] or "").endswith("json")]
    if data:
        advice = Span("These answered JSON. Asking one directly, with json: fields, is far cheaper:", "yellow")
        yield from labelled_group("API", [advice, *_truncated(list(dict.fromkeys(data)))])


def _scrolling(step: Mapping[str, Any]) -> Text:
    views = f"went through {format_count(step['views'], 'view')}" if step["views"] else "found nothing to scroll"
    if step["is_virtual"]:
        return f"The list holds only the rows that are in view, so scraperd {views}."
    if step["with_more"]:
        return f"--scroll {views}, and more came {format_count(step['with_more'], 'time')}."
    return Span(f"--scroll {views}, and nothing more came.", "yellow")


def _clicking(step: Mapping[str, Any]) -> Text:
    if not step["clicks"]:
        return Span(f"Nothing that can be clicked matches {step['selector']}.", "yellow")
    clicks = f"{step['selector']} was clicked {format_count(step['clicks'], 'time')}"
    if step["with_more"]:
        return f"{clicks}, and {step['with_more']:,} of them brought more."
    return Span(f"{clicks}, and nothing more came.", "yellow")


def _page_request(request: Mapping[str, Any]) -> Line:
    if request["refused"]:
        return line(Span("refused", "red"), " ", _request(request), _in_parentheses([request["refused"]]))
    status = Span(str(request["status"]), "red" if request["status"] >= 400 else "green")
    return line(
        status, " ", _request(request), _in_parentheses([request["content_type"], request["cached"] and "cached"])
    )


def _request(step: Mapping[str, Any]) -> str:
    """Returns a request's URL, preceded by its method unless that is GET."""
    method = step["method"]
    return str(step["url"]) if method == "GET" else f"{method} {step['url']}"


def _next_page(step: Mapping[str, Any]) -> Line:
    if step["step"] == "no_next":
        return line(Span("none", "yellow"), f": {step['why']}.")
    cursor = step["value"] is not None and f"with {json.dumps(step['value'], ensure_ascii=False)} in its body"
    return line(_request(step), _in_parentheses([cursor]))


def _in_parentheses(facts: list[Any]) -> Span:
    """Returns the facts that are not empty, dimmed and in parentheses."""
    known = ", ".join(filter(None, facts))
    return Span(known and f" ({known})", "dim")


def _extracted_values(result: Mapping[str, Any]) -> Pairs:
    yield "Title", result["title"]
    yield from labelled_group("Fields", (_field(name, value) for name, value in result.get("fields", {}).items()))
    if (items := result.get("items")) is not None:
        yield "Items", str(len(items)) if items else Span("none", "yellow")
        yield from labelled_group("", _truncated([json.dumps(item, ensure_ascii=False) for item in items]))


def _field(name: str, value: object) -> Line:
    empty = Span(" (empty)" if is_empty(value) else "", "yellow")
    return line(Span(name, "bold"), " = ", json.dumps(value, ensure_ascii=False), empty)


def _explain_field(note: Mapping[str, Any]) -> Iterator[Text]:
    """Yields the values that a field had after each step of its spec, and any hints.

    A field with a single step that gave a value needs no explanation, so it yields nothing.
    """
    if len(note["after"]) == 1 and note["after"][0]["values"] and not note["hints"]:
        return
    yield Span(note["name"], "bold")
    for place, after in enumerate(note["after"]):
        values = ", ".join([*after["values"], *(["..."] if after["more"] else [])])
        yield line(
            "  >> " if place else "  ", after["spec"], Span(" gives ", "dim"), values or Span("nothing", "yellow")
        )
    for hint in note["hints"]:
        yield Span(f"  {hint}", "yellow")


def _links(step: Mapping[str, Any]) -> Pairs:
    yield "Links", f"{len(step['follow']):,} to follow"
    yield from labelled_group("", _truncated(step["follow"]))
    yield from labelled_group("Outside", _truncated(step["outside"]))
    yield "Skipped links", format_counts(step["skipped"])


def _truncated(values: list[str]) -> list[Text]:
    """Returns the first few values, and a line that says how many were left out."""
    rest = len(values) - _MAX_SHOWN
    return [*values[:_MAX_SHOWN], *([Span(f"and {rest:,} more: --json has them all", "dim")] if rest > 0 else [])]


def _result_line(result: Mapping[str, Any]) -> Line:
    cost = _in_parentheses(
        [f"{result['elapsed_ms']}ms", result["attempts"] > 1 and format_count(result["attempts"], "attempt")]
    )
    if result["ok"]:
        return line(Span("ok", "green"), cost)
    return line(Span(result["error"], "red"), f": {result['detail']}", cost)
