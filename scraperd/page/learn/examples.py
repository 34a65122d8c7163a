"""This module learns a field's spec from values that it should give.

`places.py` finds each place where a known value stands, and proposes specs for it. The specs that give the known values
are then run on the samples whose values are unknown, and are scored by what they give there. A good spec gives a
similar value, after the same label, and agrees with the specs of other places.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from heapq import nlargest
from statistics import mean
from typing import Any, NamedTuple

from scraperd.page.learn.outline import HtmlNode, Region, squeeze
from scraperd.page.learn.places import Place, Wanted, find_places
from scraperd.page.learn.selectors import Candidate, is_marked_as_label, label_before, own_label
from scraperd.page.learn.trials import LearningBudget, all_values, first_value, selected_nodes

_PROPOSING_REGIONS = 3
_TRIED_PER_PLACE = 150
_KEPT_PER_PLACE = 14
_FINALISTS = 30


class Evidence(NamedTuple):
    """A page or a row, with the values that a field should have there.

    If no values are known, the region only serves to compare what the candidate specs give.
    """

    region: Region
    values: Sequence[Wanted] = ()


class LearnedSpec(NamedTuple):
    """A spec, and the share of the known values that it gives."""

    text: str
    accuracy: float


@dataclass(eq=False, slots=True)
class _Contender:
    """A candidate that gives the known value where it was proposed, with what it gives in each region."""

    spec: Candidate
    place: Place
    values: list[Any]
    accuracy: float


def learn_spec(name: str, evidence: Sequence[Evidence], budget: LearningBudget) -> LearnedSpec | None:
    """Returns the best spec for a field, or None if no spec gives any of its values. `name` ends in [] for a list."""
    is_list = name.endswith("[]")
    contenders = _contenders(evidence, is_list, budget)
    if not contenders:
        return None
    votes = _votes(contenders, len(evidence))
    words = set(re.findall(r"[a-z]{3,}", name.lower()))

    def rough_score(contender: _Contender) -> float:
        is_named = any(word in contender.spec.text.lower() for word in words)
        return 10 * contender.accuracy + _support(contender, evidence, votes) - contender.spec.cost + is_named

    scores = {each: rough_score(each) for each in budget.limit(contenders, at_least=_FINALISTS)}
    finalists = nlargest(len(scores) if is_list else _FINALISTS, scores, key=scores.__getitem__)
    fit = _list_fit if is_list else _single_fit
    best = max(budget.limit(finalists, at_least=5), key=lambda each: scores[each] + fit(each, evidence))
    return LearnedSpec(best.spec.text, best.accuracy)


def accuracy_of(value: Any, known: Sequence[Wanted], *, is_list: bool) -> float:
    """Returns the share of the known values that a field's value has. A single value must be the first of them."""
    if not is_list:
        return known[0].similarity(value)
    by_text = {squeeze(str(each)): each for each in value or ()}
    return mean(
        max(map(wanted.similarity, value or [None]))
        if wanted.step
        else wanted.similarity(by_text.get(squeeze(wanted.text)))
        for wanted in known
    )


def _contenders(evidence: Sequence[Evidence], is_list: bool, budget: LearningBudget) -> list[_Contender]:
    run = all_values if is_list else first_value
    found: dict[str, _Contender] = {}
    tried: set[tuple[str, Region]] = set()
    proposing = 0
    for region, known in budget.limit(each for each in evidence if each.values):
        places = next(filter(None, (find_places(each, region) for each in known[:5])), [])
        for place in budget.limit(places):
            kept = 0
            for spec in budget.limit(place.specs[:_TRIED_PER_PLACE], at_least=5):
                if spec.text in found or (spec.text, region) in tried:
                    continue
                tried.add((spec.text, region))
                if accuracy_of(run(spec.text, region), known, is_list=is_list):
                    values = [run(spec.text, each.region) for each in evidence]
                    pairs = [(value, each.values) for value, each in zip(values, evidence, strict=True) if each.values]
                    accuracy = mean(accuracy_of(*pair, is_list=is_list) for pair in pairs)
                    found[spec.text] = _Contender(spec, place, values, accuracy)
                    if (kept := kept + 1) >= _KEPT_PER_PLACE:
                        break
        if (proposing := proposing + bool(places)) >= _PROPOSING_REGIONS:
            break
    return list(found.values())


def _votes(contenders: list[_Contender], regions: int) -> list[dict[str, float]]:
    """Returns, for each region, how strongly the candidates agree on each value. The top value gets 1.

    Each place has one vote, which its specs share. Specs with a low cost count for more.
    """
    by_place = defaultdict(list)
    for each in contenders:
        by_place[id(each.place)].append(each)
    vote_counts: list[dict[str, float]] = [defaultdict(float) for _ in range(regions)]
    for same_place in by_place.values():
        weights = [1 / (0.5 + each.spec.cost) ** 2 for each in same_place]
        for each, weight in zip(same_place, weights, strict=True):
            for counts, value in zip(vote_counts, each.values, strict=True):
                if value:
                    counts[squeeze(str(value))] += max(weights) * weight / sum(weights)
    return [{value: count / max(counts.values()) for value, count in counts.items()} for counts in vote_counts]


def _support(contender: _Contender, evidence: Sequence[Evidence], votes: list[dict[str, float]]) -> float:
    """Scores what the spec gives in the regions whose values are unknown.

    A value scores well if it resembles the known one without being equal to it, and if other specs give it too. A value
    under another label counts against the spec.
    """
    example = (
        next(value for value, each in zip(contender.values, evidence, strict=True) if each.values and value is not None)
        if contender.accuracy
        else None
    )
    node = contender.place.node
    label = _label_of_value(node, example) if node else ""
    scores = []
    for value, (region, known), counts in zip(contender.values, evidence, votes, strict=True):
        if known:
            continue
        if value in (None, []):
            scores.append(0.0)
        elif label and _label_in(region, contender.spec.text, value) not in ("", label):
            scores.append(-3.0)
        else:
            is_new = squeeze(str(value)) != squeeze(str(example))
            scores.append(
                1
                + 3 * _likeness(value, example)
                + 1.5 * counts.get(squeeze(str(value)), 0)
                + (2.5 if len(evidence) > 2 else 1.5) * is_new
            )
    return mean(scores) if scores else 0.0


def _label_of_value(node: HtmlNode, value: Any) -> str:
    """Returns the label that stands before a value, in its element or outside it, squeezed and in the singular."""
    label = own_label(node)
    if not label or str(value).startswith(label):
        before = label_before(node)
        label = before[0] if before and is_marked_as_label(*before) else ""
    return squeeze(label).removesuffix("s")


def _label_in(region: Region, spec: str, value: Any) -> str:
    """Returns the label of the element from which the spec took its value in this region."""
    nodes = selected_nodes(spec, region, 30 if " >> re:" in spec else 1)
    node = next((each for each in nodes if str(value) in each.text), nodes[0] if nodes else None)
    return _label_of_value(node, value) if node else ""


def _likeness(value: Any, example: Any) -> float:
    """Says from 0 to 1 how much two values look alike, by their length and by the kinds of their characters."""
    if isinstance(value, list) and isinstance(example, list):
        value, example = (" ".join(map(str, each[:10]))[:200] for each in (value, example))
    ours, theirs = _profile(str(value)), _profile(str(example))
    overlap = sum(min(ours[kind] / ours.total(), theirs[kind] / theirs.total()) for kind in ours)
    ratio = min(ours.total(), theirs.total()) / max(ours.total(), theirs.total())
    return overlap * min(1.0, 2.5 * ratio)


def _profile(text: str) -> Counter[str]:
    return Counter(
        "9" if each.isdigit() else "a" if each.isalpha() or each == " " else each for each in text[:500] or " "
    )


def _single_fit(contender: _Contender, evidence: Sequence[Evidence]) -> float:
    """Returns a penalty for a spec that matches other values too, and gives the right one only as its first match."""
    others = [
        len({squeeze(str(value)) for value in all_values(contender.spec.text, each.region, 6)}) - 1
        for each in evidence[:3]
    ]
    return -min(2.0, 0.8 * math.sqrt(max(0, *others)))


def _list_fit(contender: _Contender, evidence: Sequence[Evidence]) -> float:
    """Scores a spec for a list. The list should start with a known value, and not mix unlike elements or repeat."""
    values, (region, known) = next(each for each in zip(contender.values, evidence, strict=True) if each[1].values)
    starts_right = bool(values) and any(each.similarity(values[0]) for each in known)
    node, nodes = contender.place.node, selected_nodes(contender.spec.text, region)
    purity = mean(_is_like(each, node) for each in nodes) if node and nodes else 1.0
    repeats = 1 - len(set(map(str, values))) / max(1, len(values))
    return 2 * starts_right + 5 * (purity - 1) - 2 * repeats + 0.3 * math.sqrt(min(len(values), 30))


def _is_like(node: HtmlNode, other: HtmlNode) -> bool:
    """Says whether two elements have the same tags above them, and their parents the same first class."""
    if node.depth != other.depth or not node.parent or not other.parent:
        return False
    same_tags = all(a.tag == b.tag for a, b in zip(node.lineage(), other.lineage(), strict=True))
    return same_tags and node.parent.classes[:1] == other.parent.classes[:1]
