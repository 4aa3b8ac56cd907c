"""Pictures of the choices made in training."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from coocdb.errors import UsageError
from coocdb.models.training import Trial
from coocdb.output_file import output_file, require_writable

PlotPath = str | os.PathLike[str] | None
_FORMATS = ".png", ".svg", ".pdf"


def new_figure(path: PlotPath = None, overwrite: bool = False, width: float = 6) -> Any:
    """An empty figure. Call it before long work too: it refuses what `saved` would."""
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise UsageError('A plot needs matplotlib. Install the plot extra: pip install ".[plot]"') from None
    if path is not None and require_writable(path, overwrite).suffix.lower() not in _FORMATS:
        raise UsageError(f"Cannot tell the picture's format from {os.fspath(path)!r}. End it in .png, .svg or .pdf.")
    return Figure(figsize=(width, 4), layout="constrained")


def saved(figure: Any, path: PlotPath, overwrite: bool) -> Any:
    if path is not None:
        with output_file(path, overwrite) as file:
            figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=120)
    return figure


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
