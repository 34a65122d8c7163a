"""The steps and the result of `try`, told in order."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from scraperctl.display.lines import Line, Span, Text, line
from scraperctl.display.table import labelled, under
from scraperctl.display.words import tally
from scraperd.model.units import counted, show_duration

Pairs = Iterator[tuple[str, Text | None]]

_NOT_FOR_READING = ("image", "font", "media")
_MOST_SHOWN = 20  # of links or items; --json has them all


def trial_details(trial: Mapping[str, Any]) -> list[Line]:
    steps = [pair for step in trial["steps"] if step["step"] != "links" for pair in _step(step)]
    links = [pair for step in trial["steps"] if step["step"] == "links" for pair in _links(step)]
    onward = [("Next page", _next_page(step)) for step in trial["steps"] if step["step"] == "next"]
    notes = [text for step in trial["steps"] if step["step"] == "field" for text in _explained(step)]
    found = [*_found(trial["result"]), *under("Steps", notes)]
    return labelled([*steps, *found, *onward, *links, ("Result", _verdict(trial["result"]))])


def _step(step: Mapping[str, Any]) -> Pairs:
    match step["step"]:
        case "robots":
            verdict = Span("allows", "green") if step["allowed"] else Span("forbids", "red")
            facts = [
                step["status"] and f"status {step['status']}",
                step["crawl_delay"] and f"Crawl-delay {show_duration(step['crawl_delay'])}",
            ]
            yield "robots.txt", line(verdict, " ", step["url"], _aside(facts))
        case "hop":
            status = Span(str(step["status"]), "red" if (step["status"] or 0) >= 400 else "green")
            facts = [step["content_type"], step["address"], f"{step['ms']:.0f}ms"]
            yield "Request", line(status, " ", _request(step), _aside(facts))
        case "render":
            yield from _rendering(step["requests"])
        case "shell":
            yield "Scripts", Span(f"The page looks like an empty shell that they fill: try {step['advice']}.", "yellow")
        case "form":
            forms = [", ".join(names) for names in step["inputs"]]
            yield from under("Login form", forms or [Span("none with a password input", "yellow")])
        case "submit":
            yield "Sending", line(", ".join(step["inputs"]), " to ", step["url"])
        case "fallback":
            yield "Fallback", line(step["url"], _aside([step["why"]]))
        case "charset":
            yield "Charset", line(step["charset"], _aside([f"source: {step['source']}"]))


def _rendering(requests: list[Mapping[str, Any]]) -> Pairs:
    """Images and the like are counted, since a page may have hundreds."""
    passed_over = Counter(each["type"] for each in requests if each["type"] in _NOT_FOR_READING)
    yield "Rendered", f"with {counted(len(requests), 'request')}"
    yield from under("", (_page_request(each) for each in requests if each["type"] not in _NOT_FOR_READING))
    yield "Not loaded", tally(passed_over)
    data = [_request(each) for each in requests if (each["content_type"] or "").endswith("json")]
    if data:
        advice = Span("These answered JSON. Asking one directly, with json: fields, is far cheaper:", "yellow")
        yield from under("API", [advice, *_some(list(dict.fromkeys(data)))])


def _page_request(request: Mapping[str, Any]) -> Line:
    if request["refused"]:
        return line(Span("refused", "red"), " ", _request(request), _aside([request["refused"]]))
    status = Span(str(request["status"]), "red" if request["status"] >= 400 else "green")
    return line(status, " ", _request(request), _aside([request["content_type"], request["cached"] and "cached"]))


def _request(step: Mapping[str, Any]) -> str:
    """A GET goes without saying."""
    method = step.get("method", "GET")
    return str(step["url"]) if method == "GET" else f"{method} {step['url']}"


def _next_page(step: Mapping[str, Any]) -> Line:
    cursor = step["value"] is not None and f"with {json.dumps(step['value'], ensure_ascii=False)} in its body"
    return line(_request(step), _aside([cursor]))


def _aside(facts: list[Any]) -> Span:
    known = ", ".join(filter(None, facts))
    return Span(known and f" ({known})", "dim")


def _found(result: Mapping[str, Any]) -> Pairs:
    yield "Title", result["title"]
    yield from under("Fields", (_field(name, value) for name, value in result.get("fields", {}).items()))
    if (items := result.get("items")) is not None:
        yield "Items", str(len(items)) if items else Span("none", "yellow")
        yield from under("", _some([json.dumps(item, ensure_ascii=False) for item in items]))


def _field(name: str, value: object) -> Line:
    empty = Span(" (empty)" if value in (None, "", []) else "", "yellow")
    return line(Span(name, "bold"), " = ", json.dumps(value, ensure_ascii=False), empty)


def _explained(note: Mapping[str, Any]) -> Iterator[Text]:
    """The values after each step. One step that gave a value needs no explaining."""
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
    yield from under("", _some(step["follow"]))
    yield from under("Outside", _some(step["outside"]))
    yield "Skipped links", tally(step["skipped"])


def _some(values: list[str]) -> list[Text]:
    rest = len(values) - _MOST_SHOWN
    return [*values[:_MOST_SHOWN], *([Span(f"and {rest:,} more: --json has them all", "dim")] if rest > 0 else [])]


def _verdict(result: Mapping[str, Any]) -> Line:
    cost = _aside([f"{result['elapsed_ms']}ms", result["attempts"] > 1 and counted(result["attempts"], "attempt")])
    if result["ok"]:
        return line(Span("ok", "green"), cost)
    return line(Span(result["error"], "red"), f": {result['detail']}", cost)
