"""Pictures of the choices made in training."""

from collections.abc import Sequence
from typing import Any

from coocdb.errors import UsageError
from coocdb.figures import PlotPath, new_figure, saved
from coocdb.models.training import Trial


def trade_off_plot(trials: Sequence[Trial], max_loss: float | None, path: PlotPath, overwrite: bool) -> Any:
    points = [(100 * one.loss, one.coherence, one) for one in trials if one.loss is not None]
    if not points or max_loss is None or points[0][1] is None:
        raise UsageError("There is no trade-off to plot. Train with max_perplexity_loss and a store to score against.")
    figure = new_figure(path, overwrite)
    axes = figure.subplots()
    axes.plot([loss for loss, _, _ in points], [coherence for _, coherence, _ in points], marker="o")
    for loss, coherence, trial in (point for point in points if point[1] is not None):
        axes.annotate(f"τ = {trial.tau:g}", (loss, coherence), (5, -11), textcoords="offset points", fontsize=8)
        if trial.chosen:
            axes.plot(loss, coherence, "o", markersize=12, fillstyle="none", color="C3", label="chosen")
    axes.axvline(100 * max_loss, color="0.5", linestyle="--", label="allowed loss")
    axes.set(xlabel="perplexity lost, %", ylabel="coherence")
    axes.margins(0.12)
    axes.legend()
    return saved(figure, path, overwrite)


def sweep_plot(points: Sequence[Any], path: PlotPath = None, overwrite: bool = False) -> Any:
    """Perplexity and coherence against the number of topics, from what `sweep_topics` gave."""
    figure, points = new_figure(path, overwrite, width=9), sorted(points, key=lambda point: point.n_topics)
    for axes, names in zip(figure.subplots(1, 2), (["perplexity", "held_out_perplexity"], ["coherence"]), strict=True):
        for name in names:
            if None not in (values := [getattr(point, name) for point in points]):
                axes.plot([point.n_topics for point in points], values, marker="o", label=name.replace("_", " "))
                axes.legend()
        axes.set(xlabel="topics")
    return saved(figure, path, overwrite)
