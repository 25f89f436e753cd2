"""Bar charts of the detection rate by the number of heads in the frame."""

from collections.abc import Mapping

from matplotlib.axes import Axes
from matplotlib.figure import Figure

BAR_GROUP_WIDTH = 0.8  # as a fraction of the tick spacing


def draw_rates(axes: Axes, rates: Mapping[str, Mapping[int, float]]) -> None:
    """Draw grouped bars. `rates` maps the name of each series to its rates, from 0 to 1, by head count."""
    bar_width = BAR_GROUP_WIDTH / len(rates)
    for series_index, (name, series) in enumerate(rates.items()):
        positions = [head_count + (series_index + 0.5) * bar_width - BAR_GROUP_WIDTH / 2 for head_count in series]
        bars = axes.bar(positions, [100 * rate for rate in series.values()], bar_width, label=name)
        axes.bar_label(bars, fmt="%.0f", fontsize=7)
    axes.set(xlabel="heads in the frame", ylabel="%", ylim=(0, 118), yticks=range(0, 101, 20))
    axes.set_xticks(sorted({head_count for series in rates.values() for head_count in series}))
    axes.legend(loc="upper center", ncols=len(rates), frameon=False, fontsize=8)


def plot_rates(rates: Mapping[str, Mapping[int, float]]) -> Figure:
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    draw_rates(figure.subplots(), rates)
    return figure
