"""The raw figures: every run's value, by what was measured and on whom."""

import json

#: `large` is Dueline on SQLite at the larger of a part's two sizes, and `overlaid` the same
#: with its definitions in a folder and an overlay.
CONTENDERS = ("floor", "dueline", "postgresql", "large", "overlaid", "apscheduler", "celery")


class Figures:
    def __init__(self, shrink=1, machines=None, series=None):
        """`machines` tells, by part, where it ran."""
        self.shrink, self.machines, self.series = shrink, machines or {}, series or {}

    @classmethod
    def load(cls, path):
        return cls(**json.loads(path.read_text()))

    def save(self, path):
        draft = path.with_name(f"{path.name}.new")
        content = {"shrink": self.shrink, "machines": self.machines, "series": self.series}
        draft.write_text(json.dumps(content, indent=1) + "\n")
        draft.replace(path)

    def size(self, full):
        return max(full // self.shrink, 1)

    def record(self, name, contender, values):
        self.series.setdefault(name, {})[contender] = [round(value, 6) for value in values]

    def values(self, name, contender):
        return self.series.get(name, {}).get(contender, [])
