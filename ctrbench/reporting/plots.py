"""Figures for a paper, drawn without pyplot so that a notebook's own figures and backend are left alone."""

import io
from itertools import cycle
from textwrap import fill
from typing import Literal

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator, ScalarFormatter

from ctrbench.reporting.cells import one_line
from ctrbench.studies.result import Estimate, Forest, Heatmap, Lines, Plot

# Okabe and Ito's colours, which colour-blind readers can tell apart, and enough more for thirteen models.
_COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"),
    *("#882255", "#999933", "#332288", "#888888", "#44AA99", "#8C510A"),
)
_MARKERS = "osD^vP<X>"
_GREY = "#6B7280"
_WIDTH = 6.0  # inches
_LONGEST_LABEL = 40
_STYLE = {
    "text.parse_math": False,  # a name such as $x$ stays text
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#E5E7EB",
    "legend.frameon": False,
    "pdf.fonttype": 42,  # publishers refuse the default Type 3 fonts
    "svg.hashsalt": "ctrbench",
}
# Without dates, the same plot gives the same bytes.
_METADATA: dict[str, dict[str, None]] = {"png": {}, "pdf": {"CreationDate": None}, "svg": {"Date": None}}


def render(plot: Plot, kind: Literal["png", "pdf", "svg"]) -> bytes:
    with matplotlib.style.context(["default", _STYLE]):
        figure = Figure(layout="constrained")
        axes = figure.subplots()
        match plot:
            case Lines():
                _draw_lines(figure, axes, plot)
            case Forest():
                _draw_forest(figure, axes, plot)
            case Heatmap():
                _draw_heatmap(figure, axes, plot)
        axes.set_xlabel(fill(one_line(plot.x_label), 70))
        figure.suptitle(fill(one_line(plot.title), 68), fontsize=10, fontweight="bold")
        content = io.BytesIO()
        figure.savefig(content, format=kind, dpi=200, metadata=_METADATA[kind])
    return content.getvalue()


def _draw_lines(figure: Figure, axes: Axes, plot: Lines) -> None:
    figure.set_size_inches(_WIDTH, 4.4 if plot.diagonal else 3.6)
    looks = zip(cycle(_COLOURS), cycle(_MARKERS))
    colour, marker = _COLOURS[0], _MARKERS[0]
    lines = []
    for series in plot.series:
        if not series.dashed:
            colour, marker = next(looks)
        look = "--" if series.dashed else f"{marker}-"
        values = [estimate.value for estimate in series.y]
        lines += axes.plot(series.x, values, look, color=colour, linewidth=1.3, markersize=3.5)
        if series.y:
            lows, highs = zip(*map(_ends, series.y), strict=True)
            axes.fill_between(series.x, lows, highs, color=colour, alpha=0.13, linewidth=0)
    if plot.diagonal:
        start = min((x for series in plot.series for x in series.x), default=0)
        axes.axline((start, start), slope=1, color=_GREY, linewidth=0.8, linestyle=":", zorder=1)
    if plot.log_x:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter(ScalarFormatter())
        axes.xaxis.set_minor_locator(NullLocator())
    elif all(float(x).is_integer() for series in plot.series for x in series.x):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if plot.x_ticks:
        axes.set_xticks(plot.x_ticks, [f"{tick:g}" for tick in plot.x_ticks])
    axes.set_ylabel(one_line(plot.y_label))
    axes.grid()
    axes.legend(lines, [_label(series.label) for series in plot.series], loc="center left", bbox_to_anchor=(1, 0.5))


def _draw_forest(figure: Figure, axes: Axes, plot: Forest) -> None:
    count = len(plot.points)
    figure.set_size_inches(_WIDTH, 1.4 + count * (0.26 if count <= 15 else 0.16))
    axes.axvline(0, color="black", linewidth=0.8)
    strong = None
    for position, point in enumerate(plot.points):
        colour = _COLOURS[0] if point.strong else _GREY
        axes.hlines(position, *_ends(point.estimate), color=colour, linewidth=1.5)
        face = colour if point.strong else "white"
        dot = axes.plot(point.estimate.value, position, "o", color=colour, markerfacecolor=face, markersize=5)
        strong = dot if point.strong else strong
    axes.set_yticks(range(count), [_label(point.label) for point in plot.points])
    axes.set_ylim(count - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.locator_params(axis="x", nbins=6)
    axes.spines["left"].set_visible(False)
    axes.grid()
    if strong and plot.strong_label:
        figure.legend(strong, [one_line(plot.strong_label)], loc="outside lower center", handletextpad=0.1)


def _draw_heatmap(figure: Figure, axes: Axes, plot: Heatmap) -> None:
    count = len(plot.labels)
    labels = [_label(label) for label in plot.labels]
    side = min(max(3.4, 0.135 * count), 14) + 0.06 * max(map(len, labels))
    figure.set_size_inches(max(_WIDTH, side + 1.6), side + 0.9)
    image = axes.imshow(plot.values, cmap="viridis", interpolation="none")
    size = 9 if count <= 20 else min(7, 750 / count)
    axes.set_xticks(range(count), labels, rotation=90, fontsize=size)
    axes.set_yticks(range(count), labels, fontsize=size)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.set_ylabel(one_line(plot.y_label))
    figure.colorbar(image, label=one_line(plot.value_label), shrink=0.7, pad=0.03)


def _ends(estimate: Estimate) -> tuple[float, float]:
    if estimate.low is None or estimate.high is None:
        return estimate.value, estimate.value
    return estimate.low, estimate.high


def _label(text: str) -> str:
    text = one_line(text)
    return text if len(text) <= _LONGEST_LABEL else f"{text[:24]}…{text[-15:]}"
