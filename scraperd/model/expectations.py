"""The rules of `--expect` and the limit of `--max-failed`: how they are written, and when they hold."""

import math
import operator
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Literal, NamedTuple

from scraperd.model.limits import MAX_RULE_CHARS, MAX_RULES
from scraperd.model.settings import texts

RuleKind = Literal["rows", "filled", "value", "unique"]

_COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    ">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt, "=": operator.eq, "==": operator.eq,
    "≥": operator.ge, "≤": operator.le,
}  # fmt: skip
_AMOUNT = r"-?(?:[0-9]{1,3}(?:,[0-9]{3})+|[0-9]+)(?:\.[0-9]+)?(?: ?%)?"
_BETWEEN = re.compile(rf"(.+) between ({_AMOUNT}) and ({_AMOUNT})", re.IGNORECASE)
_COMPARED = re.compile(rf"(.+?) ?({'|'.join(_COMPARISONS)}) ?({_AMOUNT})")
_EXAMPLES = "'rows >= 100', 'rows >= 90%', 'filled price >= 95%', 'price between 1 and 5000' or 'unique sku'"


class Bound(NamedTuple):
    """One comparison of a rule, such as `>= 90%`."""

    compare: Callable[[float, float], bool]
    amount: float
    is_share: bool  # the amount is a percentage


class Rule(NamedTuple):
    """A parsed rule of `--expect`. It limits the number of rows, how often a field is filled, or a field's values."""

    text: str
    kind: RuleKind
    field: str = ""
    bounds: tuple[Bound, ...] = ()

    @property
    def has_share(self) -> bool:
        return any(bound.is_share for bound in self.bounds)

    @property
    def has_lower_bound(self) -> bool:
        return any(bound.compare not in (operator.le, operator.lt) for bound in self.bounds)

    def allows(self, number: float, whole: float = 0) -> bool:
        """Returns whether the number is within the rule's bounds. Percentages are relative to `whole`."""
        for compare, amount, is_share in self.bounds:
            if not compare(number, _share_of(amount, whole) if is_share else amount):
                return False
        return True


def _share_of(percentage: float, whole: float) -> float:
    return round(percentage * whole / 100, 9)  # rounded, so that 2.3% of 1,000 is exactly 23


@lru_cache(maxsize=1024)
def parse_rule(text: str) -> Rule:
    """Parses one rule of `--expect`. Raises ValueError."""
    first_word, _, rest = text.partition(" ")
    bounds: tuple[Bound, ...]
    if found := _BETWEEN.fullmatch(text):
        low, high = bounds = _bound(">=", found[2]), _bound("<=", found[3])
        if low.is_share == high.is_share and low.amount > high.amount:
            raise ValueError(f"{text!r} can never hold: put the lower number first")
    elif found := _COMPARED.fullmatch(text):
        bounds = (_bound(found[2], found[3]),)
    elif first_word.lower() == "unique" and rest:
        return Rule(text, "unique", rest.removesuffix("[]"))
    else:
        raise ValueError(f"{text!r} is no rule. Write one such as {_EXAMPLES}")
    subject = found[1].removesuffix("[]")
    if subject.lower() == "rows":
        return Rule(text, "rows", "", bounds)
    if first_word.lower() == "filled" and (field := subject.partition(" ")[2]):
        if any(bound.amount > 100 if bound.is_share else not bound.amount.is_integer() for bound in bounds):
            raise ValueError(f"{text!r} needs a share up to 100%, or a whole number of rows")
        return Rule(text, "filled", field, bounds)
    if (rule := Rule(text, "value", subject, bounds)).has_share:
        raise ValueError(f"{text!r} has a percentage, which only `rows` and `filled {subject}` can have")
    return rule


def _bound(comparison: str, amount: str) -> Bound:
    return Bound(_COMPARISONS[comparison], float(amount.replace(",", "").rstrip(" %")), amount.endswith("%"))


def check_rules(value: object) -> tuple[str, ...]:
    """Checks the rules of `--expect`, and returns them with their spaces normalized."""
    rules = tuple(dict.fromkeys(" ".join(rule.split()) for rule in texts(value)))
    if len(rules) > MAX_RULES or any(len(rule) > MAX_RULE_CHARS for rule in rules):
        raise ValueError(f"a task may have {MAX_RULES} rules, of up to {MAX_RULE_CHARS} characters each")
    return tuple(parse_rule(rule).text for rule in rules)


def check_max_failed(value: object) -> str:
    """Checks `--max-failed`, which is a number of URLs or a percentage, and returns it as text."""
    found = re.fullmatch(r"([0-9]{1,18})|([0-9]{1,3}\.?[0-9]*|\.[0-9]+) *%", str(value).strip())
    if not found or (found[2] and float(found[2]) > 100):
        raise ValueError(f"expected a number of URLs such as 10, or a share up to 100%, not {value!r}")
    return found[1] or f"{found[2]}%"


def failures_allowed(max_failed: str, total: int) -> int:
    """Returns how many URLs may fail in a task that has `total` of them."""
    return math.floor(_share_of(float(max_failed[:-1]), total)) if max_failed.endswith("%") else int(max_failed)
