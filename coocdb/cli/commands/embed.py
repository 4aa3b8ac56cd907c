"""coocdb embed."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import coocdb
from coocdb.cli import training_options as shared
from coocdb.cli.options import AsJson, Jobs, Memory, Overwrite, StorePath
from coocdb.cli.output import counted, note, print_json, shows_progress
from coocdb.cli.reading import reading
from coocdb.cli.training_options import EM, WORDS, given, option
from coocdb.output_file import require_writable
from coocdb.resources import DEFAULT_MEMORY

_PAIRS, _VECTORS = "Pairs", "Vectors"
_OUT_HELP = ".txt or .vec for word2vec text, .bin or .w2v for word2vec binary. Any other name keeps the topics too."


def embed(
    store: StorePath,
    out: Annotated[Path, Argument(metavar="OUT", help=_OUT_HELP, show_default=False)],
    method: Annotated[str | None, option("probabilistic (the default), whose dimensions are topics, or svd.")] = None,
    dim: Annotated[
        int | None, option("Dimensions. Default: 400, or 300 for svd; at most a fifth of the words.")
    ] = None,
    passes: Annotated[int | None, option("Default: 5, or 4 for svd; with --update, 2.")] = None,
    seed: shared.Seed = None,
    update: Annotated[bool, Option("--update", help="Refit the saved vectors to the store, which has grown.")] = False,
    overwrite: Overwrite = False,
    export: Annotated[list[Path] | None, option("Write the vectors to this file too. Repeat it for several.")] = None,
    modality: shared.Modalities = None,
    vocabulary: shared.VocabularyFile = None,
    stop_words: Annotated[Path | None, option("Leave out these words; one a line.", WORDS)] = None,
    min_frequency: Annotated[float | None, option("Leave out words seen fewer times. Default: 5.", WORDS)] = None,
    max_terms: shared.MaxTerms = None,
    window: Annotated[int | None, option("Default: 5, or the store's if that is narrower.", _PAIRS)] = None,
    subsample: Annotated[float | None, option("Damp words above this share. Default: 1e-5.", _PAIRS)] = None,
    measure: Annotated[str | None, option("What a neighbour weighs: ppmi (the default) or count.", _PAIRS)] = None,
    shift: Annotated[float | None, option("s in PMI - ln s. Default: 1 for svd, otherwise up to 5.", _PAIRS)] = None,
    vectors: Annotated[str | None, option("theta (the default) or phi_bayes.", _VECTORS)] = None,
    sparsity: Annotated[float | None, option("The share of zeros. By default 0.8, or all but 40.", _VECTORS)] = None,
    power: Annotated[float | None, option("Of the singular values, for svd. Default: 0.25.", _VECTORS)] = None,
    levels: shared.Levels = None,
    parent_weight: shared.ParentWeight = None,
    link_sparsing: shared.LinkSparsing = None,
    regularizer: shared.Regularizers = None,
    iterations: Annotated[int | None, option("For each word in each pass. Default: 2.", EM)] = None,
    batch_size: Annotated[int | None, option("Train online, updating after this many words.", EM)] = None,
    memory: Memory = DEFAULT_MEMORY,
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """Make word vectors from a store's pairs, and save them."""
    from coocdb.vectors.word2vec import require_plain

    settings: dict[str, Any] = given(
        method=method,
        dim=dim,
        random_state=seed,
        modalities=shared.modality_weights(modality),
        vocabulary=vocabulary,
        stop_words=stop_words,
        min_frequency=min_frequency,
        max_terms=max_terms,
        window=window,
        subsample=subsample,
        measure=measure,
        shift=shift,
        vectors=vectors,
        sparsity=sparsity,
        power=power,
        levels=shared.whole_numbers(levels, "--levels") or None,
        parent_weight=parent_weight,
        link_sparsing=link_sparsing,
        regularizers=regularizer,
        n_iterations=iterations,
        batch_size=batch_size,
    )
    running: dict[str, Any] = {"memory": memory, "jobs": jobs, "progress": shows_progress()}
    files = dict.fromkeys(export or (), overwrite) | {out: overwrite or update}
    for path, may_replace in files.items():
        require_plain(require_writable(path, may_replace))
    with reading(store) as snapshot:
        if update:
            embedding = coocdb.WordEmbedding.load(out)
            shared.require_unchanged(embedding, settings)
            embedding.set_params(**running).partial_fit(snapshot, n_passes=passes)
        else:
            embedding = coocdb.WordEmbedding(**settings, **running, n_passes=passes).fit(snapshot)
    space = embedding.vectors_
    for path in reversed(files):
        space.save(path, overwrite=files[path])
    if skipped := space.training["skipped"]:
        note(f"Left out {counted(skipped, 'word')} associated with no other.")
    answer = {
        "method": embedding.method,
        "dim": space.dim,
        "levels": space.levels,
        "terms": {name: len(terms) for name, terms in space.vocabulary.terms.items()},
        "window": space.training["window"],
        "zeros": space.zeros,
        "skipped": skipped,
    }
    if as_json:
        return print_json(answer)
    size = f"{counted(len(space.vocabulary), 'vector')} of {counted(space.dim, 'dimension')}"
    print(f"Saved {size}, {space.zeros:.0%} zeros, from a window of {answer['window']}.")
