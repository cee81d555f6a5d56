"""Markdown rows of figures, each judged against its targets by the medians."""

import operator
from statistics import median
from typing import NamedTuple

RELATIONS = {
    "at most": operator.le,
    "at least": operator.ge,
    "under": operator.lt,
    "over": operator.gt,
}
#: What a raw figure is multiplied by.
UNITS = {"min": 1 / 60, "s": 1, "ms": 1000, "MB": 1e-6, "%": 100, "": 1}
TIMES = "\N{MULTIPLICATION SIGN}"


def number(value):
    """Three significant digits, and no exponent."""
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:.3g}"


def amount(value, unit):
    return f"{number(value * UNITS[unit])} {unit}".strip().replace(" %", "%")


def spread(values, unit):
    low, high = (number(pick(values) * UNITS[unit]) for pick in (min, max))
    return amount(median(values), unit) + (f" ({low} to {high})" if low != high else "")


class Target(NamedTuple):
    words: str
    result: str
    #: How the figure stands to another, whatever the target.
    comparison: str = ""


class Series:
    def __init__(self, values, unit):
        self.values, self.unit = values, unit

    def limit(self, relation, limit):
        """`limit` is a raw figure."""
        is_met = self.values and RELATIONS[relation](median(self.values), limit)
        return Target(f"{relation} {amount(limit, self.unit)}", self._verdict(is_met))

    def times(self, relation, factor, other, name):
        """A target for this figure divided by the other."""
        words = f"{relation} {factor:g}{TIMES} {name}"
        if not self.values or not other.values:
            return Target(words, "not measured")
        ratio = median(self.values) / median(other.values)
        verdict = self._verdict(RELATIONS[relation](ratio, factor))
        return Target(words, f"{ratio:.2f}{TIMES}, {verdict}", f"{ratio:.2f}{TIMES} {name}")

    def never(self):
        """A target that one bad run misses."""
        return Target("none in any run", self._verdict(not any(self.values)))

    def always(self, limit):
        """A limit that one bad run misses."""
        words = f"at most {amount(limit, self.unit)} in each run"
        return Target(words, self._verdict(all(value <= limit for value in self.values)))

    def _verdict(self, is_met):
        return "not measured" if not self.values else "met" if is_met else "**missed**"


class Table:
    def __init__(self, for_manual=False):
        """The manual gives users the figures. Their targets are for those who tune."""
        self._for_manual = for_manual
        last = ["Compared"] if for_manual else ["Target", "Result"]
        self._columns = ["What", "Median (range)", *last]
        self._lines, self._heading = [], None
        self.runs = set()

    def heading(self, text):
        """Printed only if a row follows."""
        self._heading = self._line(f"**{text}**")

    def row(self, label, series, *targets):
        if not series.values:
            return
        if self._heading:
            self._lines.append(self._heading)
            self._heading = None
        self.runs.add(len(series.values))
        if self._for_manual:
            cells = ["; ".join(each.comparison for each in targets if each.comparison)]
        else:
            words = "; ".join(each.words for each in targets)
            cells = [words[:1].upper() + words[1:], "; ".join(each.result for each in targets)]
        self._lines.append(self._line(label, spread(series.values, series.unit), *cells))

    def _line(self, *cells):
        filled = [*cells, *[""] * (len(self._columns) - len(cells))]
        return "|" + "".join(f" {cell} |" if cell else " |" for cell in filled)

    def __str__(self):
        rule = "|" + "---|" * len(self._columns)
        return "\n".join([self._line(*self._columns), rule, *self._lines])
