"""What the commands for models share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from coocdb.errors import UsageError

WORDS, REGULARIZERS, EM, HIERARCHY = "Vocabulary", "Regularizers", "EM", "Hierarchy"
_REGULARIZER_HELP = (
    "NAME or NAME:tau=0.5,decay=0.6,start=5,topics=0-3. One of top-words, coherence, kl, generalized, decorrelation, "
    "topic-selection, smooth-phi, sparse-phi, smooth-theta, sparse-theta. Repeat it to combine them."
)


def option(text: str, panel: str | None = None, *names: str) -> Any:
    return Option(*names, help=text, show_default=False, rich_help_panel=panel)


ModelPath = Annotated[Path, Argument(metavar="MODEL", help="The model's file.", show_default=False)]
Seed = Annotated[int | None, option("Default: 0.")]
Modalities = Annotated[
    list[str] | None, option("NAME or NAME=WEIGHT; repeat it for several. By default, the main one.", WORDS)
]
VocabularyFile = Annotated[Path | None, option("Model these words; one a line.", WORDS)]
MaxTerms = Annotated[int | None, option("Keep the most frequent words. Default: 100000.", WORDS)]
Regularizers = Annotated[list[str] | None, option(_REGULARIZER_HELP, REGULARIZERS)]
Levels = Annotated[str | None, option("Topics at each level of a hierarchy, as in 20,100,400.", HIERARCHY)]
ParentWeight = Annotated[float | None, option("How much the level above counts. Default: 0.1.", HIERARCHY)]
LinkSparsing = Annotated[float | None, option("More leaves a topic fewer parents. Default: 0.3.", HIERARCHY)]
Similarity = Annotated[str, Option(help="cosine, or dot for the product of the topics' probabilities.")]


def given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def whole_numbers(text: str | None, name: str) -> list[int]:
    try:
        return [] if text is None else list(map(int, text.split(",")))
    except ValueError:
        raise UsageError(f"{name} takes a whole number, or several as in 10,20,40, not {text!r}.") from None


def modality_weights(modalities: list[str] | None) -> dict[str, float] | None:
    pairs = [one.rsplit("=", 1) if "=" in one else [one, "1"] for one in modalities or ()]
    try:
        return {name: float(weight) for name, weight in pairs} or None
    except ValueError:
        raise UsageError("--modality takes NAME or NAME=WEIGHT, as in author=5.") from None


def require_unchanged(model: Any, settings: Mapping[str, Any]) -> None:
    if changed := [key for key, value in settings.items() if value != getattr(model, key, None)]:
        raise UsageError(f"An update keeps the model's {changed[0]}. Leave that option out, or train a new model.")
