"""Refusing estimators' impossible settings, by name."""

import math
import os
from collections.abc import Callable, Collection, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

from coocdb.errors import UsageError


class Rule(NamedTuple):
    holds: Callable[[Any], bool]
    wording: str

    def or_none(self) -> "Rule":
        return Rule(lambda value: value is None or self.holds(value), self.wording)

    def by_modality(self) -> "Rule":
        """The value may also be None, or a dict of such values."""
        holds = self.or_none().holds
        return Rule(lambda one: all(map(holds, one.values())) if isinstance(one, Mapping) else holds(one), self.wording)


def _rule(kind: type, holds: Callable[[Any], bool], wording: str) -> Rule:
    return Rule(lambda value: isinstance(value, kind) and not isinstance(value, bool) and holds(value), wording)


COUNT = _rule(Integral, lambda value: value >= 1, "a whole number from 1")
SEED = _rule(Integral, lambda value: value >= 0, "a whole number from 0")
POSITIVE = _rule(Real, lambda value: 0 < value < math.inf, "a number above 0")
NOT_NEGATIVE = _rule(Real, lambda value: 0 <= value < math.inf, "a number from 0")
SHARE = _rule(Real, lambda value: 0 < value <= 1, "above 0 and at most 1")
WORDS = _rule(object, lambda value: isinstance(value, Collection | os.PathLike), "a list of words or a file's path")


def one_of(*choices: str) -> Rule:
    return Rule(lambda value: isinstance(value, str) and value in choices, " or ".join(choices))


def require(values: Mapping[str, Any], **rules: Rule) -> None:
    for name, rule in rules.items():
        if not rule.holds(values[name]):
            raise UsageError(f"{name} must be {rule.wording}, not {values[name]!r}.")
