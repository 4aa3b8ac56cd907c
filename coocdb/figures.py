"""Making and saving matplotlib figures."""

import os
from pathlib import Path
from typing import Any

from coocdb.errors import UsageError, install_hint
from coocdb.output_file import output_file, require_writable

PlotPath = str | os.PathLike[str] | None
_FORMATS = ".png", ".svg", ".pdf"


def new_figure(path: PlotPath = None, overwrite: bool = False, width: float = 6, height: float = 4) -> Any:
    """An empty figure. Call it before long work too: it refuses what `saved` would."""
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise UsageError(f"A plot needs matplotlib. {install_hint('plot')}") from None
    if path is not None and require_writable(path, overwrite).suffix.lower() not in _FORMATS:
        raise UsageError(f"Cannot tell the picture's format from {os.fspath(path)!r}. End it in .png, .svg or .pdf.")
    return Figure(figsize=(width, height), layout="constrained")


def saved(figure: Any, path: PlotPath, overwrite: bool) -> Any:
    if path is not None:
        with output_file(path, overwrite) as file:
            figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=120)
    return figure
