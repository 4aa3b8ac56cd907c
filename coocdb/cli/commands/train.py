"""coocdb train."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import coocdb
from coocdb.answers import Answer
from coocdb.cli.commands.topics import ModelPath, model_answer, print_model
from coocdb.cli.options import AsJson, Jobs, Memory, StorePath, Top
from coocdb.cli.output import counted, note, print_json, print_table, shows_progress
from coocdb.cli.reading import reading
from coocdb.errors import UsageError
from coocdb.output_file import require_writable
from coocdb.reader import Reader
from coocdb.resources import DEFAULT_MEMORY

if TYPE_CHECKING:
    from coocdb.models.topic_model import TopicModel

_WORDS, _REGULARIZERS, _EM, _SCORES = "Vocabulary", "Regularizers", "EM", "Scores"
_REGULARIZER_HELP = (
    "NAME or NAME:tau=0.5,decay=0.6,start=5,topics=0-3. One of top-words, coherence, kl, generalized, decorrelation, "
    "topic-selection, smooth-phi, sparse-phi, smooth-theta, sparse-theta. Repeat it to combine them."
)


def _option(text: str, panel: str | None = None, *names: str) -> Any:
    return Option(*names, help=text, show_default=False, rich_help_panel=panel)


def train(
    store: StorePath,
    model: ModelPath,
    topics: Annotated[
        str | None, _option("How many. Default: 20. Of several, as in 10,20,40, the most coherent model is kept.")
    ] = None,
    passes: Annotated[int | None, _option("Default: 30; with --update, 6 over the new documents.")] = None,
    seed: Annotated[int | None, _option("Default: 0.")] = None,
    update: Annotated[bool, Option("--update", help="Take new documents into the saved model.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace files that exist.")] = False,
    modality: Annotated[
        list[str] | None, _option("NAME or NAME=WEIGHT; repeat it for several. By default, the main one.", _WORDS)
    ] = None,
    vocabulary: Annotated[Path | None, _option("Model these words; one a line.", _WORDS)] = None,
    stop_words: Annotated[str | None, _option("A file, or none. Default: English and Russian ones.", _WORDS)] = None,
    min_frequency: Annotated[float | None, _option("Leave out words seen fewer times than this.", _WORDS)] = None,
    min_documents: Annotated[int | None, _option("Leave out words in fewer documents. Default: 5.", _WORDS)] = None,
    max_share: Annotated[float | None, _option("Leave out words in more of them. Default: 0.3.", _WORDS)] = None,
    max_terms: Annotated[int | None, _option("Keep the most frequent words. Default: 100000.", _WORDS)] = None,
    regularizer: Annotated[list[str] | None, _option(_REGULARIZER_HELP, _REGULARIZERS)] = None,
    reference: Annotated[Path | None, _option("Take word pairs from this store.", _REGULARIZERS)] = None,
    max_perplexity_loss: Annotated[
        float | None, _option("Find the strength that costs this share of perplexity, such as 0.1.", _REGULARIZERS)
    ] = None,
    tune: Annotated[str | None, _option("The regularizer to find it for. Default: top-words.", _REGULARIZERS)] = None,
    iterations: Annotated[int | None, _option("For each document in each pass. Default: 10.", _EM)] = None,
    batch_size: Annotated[int | None, _option("Train online, updating after this many documents.", _EM)] = None,
    held_out: Annotated[Path | None, _option("Give the perplexity of this store after each pass.", _SCORES)] = None,
    coherence: Annotated[list[str] | None, _option("Give this measure after each pass.", _SCORES)] = None,
    plot: Annotated[Path | None, _option("Save a picture of the sweep, or else of the trade-off.", _SCORES)] = None,
    top: Top = 10,
    memory: Memory = DEFAULT_MEMORY,
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """Train a topic model on a store's documents, and save it."""
    sizes = _sizes(topics)
    settings: dict[str, Any] = _given(
        n_topics=sizes[0] if len(sizes) == 1 else sizes or None,
        random_state=seed,
        modalities=_weights(modality),
        vocabulary=vocabulary,
        stop_words=stop_words,
        min_frequency=min_frequency,
        min_documents=min_documents,
        max_share=max_share,
        max_terms=max_terms,
        regularizers=regularizer,
        max_perplexity_loss=max_perplexity_loss,
        tune=tune,
        n_iterations=iterations,
        batch_size=batch_size,
    ) | ({"stop_words": None} if stop_words == "none" else {})
    running = _given(reference=reference, coherence=coherence, memory=memory, jobs=jobs, progress=shows_progress())
    require_writable(model, overwrite or update)
    if plot:
        from coocdb.models.plots import new_figure

        if update or (len(sizes) < 2 and max_perplexity_loss is None):
            raise UsageError("--plot draws a search. Give --max-perplexity-loss, or several numbers in --topics.")
        new_figure(plot, overwrite)
    with reading(store) as snapshot:
        points: list[Any] = []
        if update:
            trained = _updated(model, snapshot, settings, running, _given(held_out=held_out, n_passes=passes))
        else:
            trained = coocdb.TopicModel(**settings, **running, **_given(n_passes=passes))
            if len(sizes) > 1:
                trained, points = _swept(trained, snapshot, sizes, held_out)
            else:
                trained.fit(snapshot, held_out=held_out)
        trained.save(model, overwrite=overwrite or update)
    with reading(trained.reference or store) as scored_on:
        answer = model_answer(trained, scored_on, top)
    answer["sweep"] = [{key: value for key, value in point._asdict().items() if key != "model"} for point in points]
    if trained.n_skipped_:
        note(f"Skipped {counted(trained.n_skipped_, 'document')} without any of the model's words.")
    print_json(answer) if as_json else _print_training(answer)
    if plot:
        from coocdb.models.plots import sweep_plot

        sweep_plot(points, plot, overwrite) if points else trained.plot_trade_off(plot, overwrite=overwrite)


def _given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _sizes(topics: str | None) -> list[int]:
    try:
        return [] if topics is None else list(dict.fromkeys(map(int, topics.split(","))))
    except ValueError:
        raise UsageError(f"--topics takes a whole number, or several as in 10,20,40, not {topics!r}.") from None


def _weights(modalities: list[str] | None) -> dict[str, float] | None:
    pairs = [one.rsplit("=", 1) if "=" in one else [one, "1"] for one in modalities or ()]
    try:
        return {name: float(weight) for name, weight in pairs} or None
    except ValueError:
        raise UsageError("--modality takes NAME or NAME=WEIGHT, as in author=5.") from None


def _updated(
    path: Path, store: Reader, settings: dict[str, Any], running: dict[str, Any], options: dict[str, Any]
) -> "TopicModel":
    model = coocdb.TopicModel.load(path)
    if changed := [key for key, value in settings.items() if value != getattr(model, key)]:
        raise UsageError(f"An update keeps the model's {changed[0]}. Leave that option out, or train a new model.")
    before = model.fitted_
    model.set_params(**running).partial_fit(store, **options)
    if model.fitted_ is before:
        note("The model has read all of this store's documents already.")
    else:
        documents, words = model.n_documents_ - before.n_documents, model.n_features_in_ - len(before.vocabulary)
        note(f"Documents: {documents:+,}; words: {words:+,}.")
    return model


def _swept(model: "TopicModel", store: Reader, sizes: list[int], held_out: Any) -> tuple["TopicModel", list[Any]]:
    best, points = None, []
    for point in coocdb.sweep_topics(model, store, sizes, held_out=held_out):
        best = point if best is None or (point.coherence or 0) > (best.coherence or 0) else best
        points.append(point._replace(model=model))  # only the best one stays in memory
    assert best is not None
    note(f"Kept the most coherent model, with {counted(best.n_topics, 'topic')}.")
    return best.model, points


def _print_training(answer: Answer) -> None:
    history = [{"pass": number} | scores for number, scores in enumerate(answer["history"], 1)]
    trade_off = [trial | {"chosen": "*" if trial["chosen"] else ""} for trial in answer["trade_off"]]
    for rows in history if len(history[-1]) > 2 else [], answer["sweep"], trade_off:
        if names := list({name: None for row in rows for name, value in row.items() if value is not None}):
            print_table(names, [[_shown(name, row.get(name)) for name in names] for row in rows])
            print()
    print_model(answer)


def _shown(name: str, value: Any) -> Any:
    return f"{value:g}" if name == "tau" else value
