"""A topic's pairs as a heat map."""

from itertools import combinations
from typing import Any

import numpy as np

from coocdb.coherence.measures import DEFINITIONS
from coocdb.coherence.report import Explanation
from coocdb.errors import UsageError
from coocdb.figures import PlotPath, new_figure, saved

MAX_WORDS = 100
_MAX_WORDS_WITH_NUMBERS = 15


def heat_map(explanation: Explanation, path: PlotPath, overwrite: bool) -> Any:
    size = len(explanation.words)
    if not 2 <= size <= MAX_WORDS:
        raise UsageError(f"A heat map shows 2 to {MAX_WORDS} words, and the topic has {size}.")
    values = np.full((size, size), np.nan)
    for (u, v), pair in zip(combinations(range(size), 2), explanation.pairs, strict=True):
        if explanation.words[u].n and explanation.words[v].n:  # a floor would flatten the other colours
            values[u, v] = values[v, u] = pair.score
    limit = float(np.abs(np.nan_to_num(values)).max()) or 1.0
    side = min(3 + 0.45 * size, 20)
    figure = new_figure(path, overwrite, side + 1, side)
    axes = figure.subplots()
    image = axes.imshow(values, cmap="RdBu", vmin=-limit, vmax=limit)
    axes.set_facecolor("0.85")  # shows through the cells without a value
    labels = [f"{word.word[:40]}{'' if word.n else ' (missing)'}" for word in explanation.words]
    # Without parse_math, a word between dollar signs would be typeset as a formula.
    axes.set_xticks(range(size), labels, rotation=45, ha="right", rotation_mode="anchor", parse_math=False)
    axes.set_yticks(range(size), labels, parse_math=False)
    title = f"{explanation.measure} {explanation.score:.3f}; weakest word: {explanation.weakest!s:.40}"
    axes.set_title(title, parse_math=False)
    for u, v in np.argwhere(~np.isnan(values)).tolist() if size <= _MAX_WORDS_WITH_NUMBERS else ():
        colour = "white" if abs(values[u, v]) > 0.6 * limit else "black"
        axes.text(v, u, f"{values[u, v]:.2f}", ha="center", va="center", color=colour, fontsize=8)
    figure.colorbar(image, shrink=0.7, label=DEFINITIONS[explanation.measure].formula.__name__.strip("_").upper())
    return saved(figure, path, overwrite)
