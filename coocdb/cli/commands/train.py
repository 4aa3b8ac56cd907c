"""coocdb train."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import coocdb
from coocdb.answers import Answer
from coocdb.cli import training_options as shared
from coocdb.cli.commands.topics import print_model, with_tree
from coocdb.cli.options import AsJson, Jobs, Memory, Overwrite, StorePath, Top
from coocdb.cli.output import counted, note, print_json, print_table, shows_progress
from coocdb.cli.reading import reading
from coocdb.cli.training_options import EM, REGULARIZERS, WORDS, given, option
from coocdb.errors import UsageError
from coocdb.model_answers import model_answer
from coocdb.output_file import require_writable
from coocdb.reader import Reader
from coocdb.resources import DEFAULT_MEMORY

if TYPE_CHECKING:
    from coocdb.models.topic_model import TopicModel

_SCORES = "Scores"
_MODELS = {"artm": "TopicModel", "btm": "BTM", "wntm": "WNTM"}


def train(
    store: StorePath,
    model: shared.ModelPath,
    kind: Annotated[str | None, option("artm (the default), or for short texts btm or wntm.", None, "--model")] = None,
    topics: Annotated[
        str | None, option("How many. Default: 20. Of several, as in 10,20,40, the most coherent model is kept.")
    ] = None,
    passes: Annotated[int | None, option("Default: 30; with --update, 6 over the new documents.")] = None,
    seed: shared.Seed = None,
    update: Annotated[bool, Option("--update", help="Take new documents into the saved model.")] = False,
    overwrite: Overwrite = False,
    modality: shared.Modalities = None,
    vocabulary: shared.VocabularyFile = None,
    stop_words: Annotated[str | None, option("A file, or none. Default: English and Russian ones.", WORDS)] = None,
    min_frequency: Annotated[float | None, option("Leave out words seen fewer times than this.", WORDS)] = None,
    min_documents: Annotated[int | None, option("Leave out words in fewer documents. Default: 5.", WORDS)] = None,
    max_share: Annotated[float | None, option("Leave out words in more of them. Default: 0.3.", WORDS)] = None,
    max_terms: shared.MaxTerms = None,
    window: Annotated[int | None, option("Of the pairs, for btm and wntm. By default, the store's.")] = None,
    levels: shared.Levels = None,
    parent_weight: shared.ParentWeight = None,
    link_sparsing: shared.LinkSparsing = None,
    regularizer: shared.Regularizers = None,
    reference: Annotated[Path | None, option("Take word pairs from this store.", REGULARIZERS)] = None,
    max_perplexity_loss: Annotated[
        float | None, option("Find the strength that costs this share of perplexity, such as 0.1.", REGULARIZERS)
    ] = None,
    tune: Annotated[str | None, option("The regularizer to find it for. Default: top-words.", REGULARIZERS)] = None,
    iterations: Annotated[int | None, option("For each document in each pass. Default: 10.", EM)] = None,
    batch_size: Annotated[int | None, option("Train online, updating after this many documents.", EM)] = None,
    held_out: Annotated[Path | None, option("Give the perplexity of this store after each pass.", _SCORES)] = None,
    coherence: Annotated[list[str] | None, option("Give this measure after each pass.", _SCORES)] = None,
    plot: Annotated[Path | None, option("Save a picture of the sweep, or else of the trade-off.", _SCORES)] = None,
    top: Top = 10,
    memory: Memory = DEFAULT_MEMORY,
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """Train a topic model on a store's documents, and save it."""
    sizes = list(dict.fromkeys(shared.whole_numbers(topics, "--topics")))
    hierarchy: dict[str, Any] = given(
        levels=shared.whole_numbers(levels, "--levels") or None,
        parent_weight=parent_weight,
        link_sparsing=link_sparsing,
    )
    if hierarchy and (not levels or topics or update or plot):
        raise UsageError("A hierarchy needs --levels, and takes none of --topics, --update and --plot.")
    if kind and kind.lower() not in _MODELS:
        raise UsageError(f"There is no model {kind!r}. Choose from: {', '.join(_MODELS)}.")
    estimator = getattr(coocdb, _MODELS[(kind or "artm").lower()])
    settings: dict[str, Any] = given(
        n_topics=sizes[0] if len(sizes) == 1 else sizes or None,
        random_state=seed,
        modalities=shared.modality_weights(modality),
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
        window=window,
    ) | ({"stop_words": None} if stop_words == "none" else {})
    running = given(reference=reference, coherence=coherence, memory=memory, jobs=jobs, progress=shows_progress())
    require_writable(model, overwrite or update)
    if plot:
        from coocdb.figures import new_figure

        if update or (len(sizes) < 2 and max_perplexity_loss is None):
            raise UsageError("--plot draws a search. Give --max-perplexity-loss, or several numbers in --topics.")
        new_figure(plot, overwrite)
    with reading(store) as snapshot:
        points: list[Any] = []
        trained: Any
        if update:
            trained = _updated(
                model, kind and estimator, snapshot, settings, running, given(held_out=held_out, n_passes=passes)
            )
        else:
            trained = _configured(estimator(), settings | running | given(n_passes=passes))
            if hierarchy:
                trained = coocdb.TopicHierarchy(model=trained, **hierarchy).fit(snapshot, held_out=held_out)
            elif len(sizes) > 1:
                trained, points = _swept(trained, snapshot, sizes, held_out)
            else:
                trained.fit(snapshot, held_out=held_out)
        trained.save(model, overwrite=overwrite or update)
    with reading(getattr(trained, "reference", reference) or store) as scored_on:
        answer = with_tree(model_answer(trained, scored_on, top), trained, top)
    answer["sweep"] = [{key: value for key, value in point._asdict().items() if key != "model"} for point in points]
    if answer["skipped"]:
        note(f"Skipped {counted(answer['skipped'], 'document')} without any of the model's words.")
    print_json(answer) if as_json else _print_training(answer)
    if plot:
        from coocdb.models.plots import sweep_plot

        sweep_plot(points, plot, overwrite) if points else trained.plot_trade_off(plot, overwrite=overwrite)


def _configured(model: "TopicModel", settings: dict[str, Any]) -> "TopicModel":
    for name in settings.keys() - model.get_params().keys():
        raise UsageError(f"A {model.KIND} has no setting {name}. Leave that option out, or choose another --model.")
    return model.set_params(**settings)


def _updated(
    path: Path,
    estimator: Any,
    store: Reader,
    settings: dict[str, Any],
    running: dict[str, Any],
    options: dict[str, Any],
) -> "TopicModel":
    model = estimator.load(path) if estimator else coocdb.load_model(path)
    if not isinstance(model, coocdb.TopicModel):
        raise UsageError("Only a flat topic model is updated here. Train a hierarchy anew; for vectors, use embed.")
    shared.require_unchanged(model, settings)
    before = model.fitted_
    _configured(model, running).partial_fit(store, **options)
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
