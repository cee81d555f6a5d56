"""Markdown rows of figures, each judged against its targets by the medians."""

import operator
from statistics import median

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


class Series:
    def __init__(self, values, unit):
        self.values, self.unit = values, unit

    def limit(self, relation, limit):
        """A target, as its words and its result. `limit` is a raw figure."""
        words = f"{relation} {amount(limit, self.unit)}"
        return words, self._verdict(self.values and RELATIONS[relation](median(self.values), limit))

    def times(self, relation, factor, other, words):
        """A target for this figure divided by the other."""
        words = f"{relation} {factor:g}{TIMES} {words}"
        if not self.values or not other.values:
            return words, "not measured"
        ratio = median(self.values) / median(other.values)
        return words, f"{ratio:.2f}{TIMES}, {self._verdict(RELATIONS[relation](ratio, factor))}"

    def never(self):
        """A target that one bad run misses."""
        return "none in any run", self._verdict(not any(self.values))

    def always(self, limit):
        """A limit that one bad run misses."""
        words = f"at most {amount(limit, self.unit)} in each run"
        return words, self._verdict(all(value <= limit for value in self.values))

    def _verdict(self, is_met):
        return "not measured" if not self.values else "met" if is_met else "**missed**"


class Table:
    def __init__(self):
        self._lines, self._heading = [], None
        self.runs = set()

    def heading(self, text):
        """Printed only if a row follows."""
        self._heading = f"| **{text}** | | | |"

    def row(self, label, series, *targets):
        if not series.values:
            return
        if self._heading:
            self._lines.append(self._heading)
            self._heading = None
        self.runs.add(len(series.values))
        words = "; ".join(words for words, _ in targets)
        results = "; ".join(result for _, result in targets)
        cells = [label, spread(series.values, series.unit), words[:1].upper() + words[1:], results]
        self._lines.append(f"| {' | '.join(cells)} |".replace("|  |", "| |").replace("|  |", "| |"))

    def __str__(self):
        head = ["| What | Median (range) | Target | Result |", "|---|---|---|---|"]
        return "\n".join(head + self._lines)
