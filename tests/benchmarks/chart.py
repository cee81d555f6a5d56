"""The one chart: Dueline beside the floor and the peers, as bars with the range of the runs."""

from statistics import median

from matplotlib import rc_context
from matplotlib.figure import Figure

from tests.benchmarks.parts import burst, launches, steady
from tests.benchmarks.report import NAMES
from tests.benchmarks.table import amount

#: The background is the page's, so these must stand out from both white and near-black.
INK, OURS, OTHERS = "#757d88", "#2f81f7", "#9aa3ad"
STYLE = {
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 10,
    "text.color": INK,
    "ytick.labelcolor": INK,
    "svg.fonttype": "none",
    # The same figures give the same file.
    "svg.hashsalt": "dueline",
}


def draw(figures, path):
    tasks, stored = figures.size(burst.TASKS), figures.size(steady.STORED)
    titles = {
        ("burst", "s"): f"{tasks:,} due at once, to the last start",
        ("p99 lag", "ms"): f"{stored:,} stored, {steady.EACH_SECOND} due a second, p99 lag",
        ("workflow", "ms"): f"A {launches.STEPS}-step workflow",
        ("launch", "ms"): "A manual launch, to the start",
    }
    panels = [
        (title, unit, bars)
        for (name, unit), title in titles.items()
        if (bars := {each: runs for each in NAMES if (runs := figures.values(name, each))})
    ]
    if not panels:
        raise SystemExit("The chart needs figures of burst, steady, workflow or launch.")
    heights = [len(bars) for _, _, bars in panels]
    with rc_context(STYLE):
        figure = Figure((8, 0.27 * sum(heights) + 0.5 * len(panels) + 0.3), layout="constrained")
        grid = figure.subplots(len(panels), squeeze=False, height_ratios=heights)
        for axes, panel in zip(grid.flat, panels, strict=True):
            _draw_panel(axes, *panel)
        figure.supxlabel(
            "Shorter is better. Bars are medians, lines the range of the runs.", size=9
        )
        figure.savefig(path, transparent=True, metadata={"Date": None})


def _draw_panel(axes, title, unit, bars):
    longest = max(map(max, bars.values()))
    for row, (contender, runs) in enumerate(bars.items()):
        is_ours = contender in ("dueline", "postgresql")
        axes.barh(row, median(runs), 0.66, color=OURS if is_ours else OTHERS, alpha=0.9)
        axes.plot(
            [min(runs), max(runs)], [row, row], color=INK, linewidth=1.5, solid_capstyle="butt"
        )
        label, weight = amount(median(runs), unit), "bold" if is_ours else "normal"
        axes.text(max(runs) + longest / 80, row, label, va="center", weight=weight)
    axes.set_title(title, loc="left", size=11, weight="bold")
    axes.set_yticks(range(len(bars)), [NAMES[contender] for contender in bars])
    axes.set(xlim=(0, 1.15 * longest), ylim=(len(bars) - 0.5, -0.5), xticks=[])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
