"""coocdb coherence."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from coocdb import answers
from coocdb.cli.options import AsJson, Jobs, Modality, Overwrite, Shift, StorePath
from coocdb.cli.output import note, print_fields, print_json, print_table
from coocdb.cli.reading import reading
from coocdb.coherence.measures import DEFINITIONS, options_for
from coocdb.coherence.report import Explanation
from coocdb.errors import UsageError

_LISTED = "Repeat the option, or use commas, for several."


def coherence(
    store: StorePath,
    topics: Annotated[
        str, Argument(metavar="TOPICS", help="A file with a topic on each line, a table or JSON; - is standard input.")
    ],
    measure: Annotated[
        list[str] | None,
        Option(help=f"{', '.join(DEFINITIONS)} or all. By default c_npmi and ppmi_df. {_LISTED}", show_default=False),
    ] = None,
    width: Annotated[
        str | None,
        Option(help="Tokens in the sliding window, or 'document'. By default, the measure's own.", show_default=False),
    ] = None,
    top: Annotated[
        list[str] | None, Option(help=f"Words of each topic to score: 10 by default, 0 for all. {_LISTED}")
    ] = None,
    shift: Shift = 1,
    missing: Annotated[str, Option(help="For a word that the store lacks: floor, drop or raise.")] = "floor",
    explain: Annotated[
        str | None, Option(metavar="TOPIC", help="Show the pairs of the topic with this number or label.")
    ] = None,
    plot: Annotated[
        Path | None, Option(help="Save a heat map of the explained topic, or else of the one that scores lowest.")
    ] = None,
    overwrite: Overwrite = False,
    modality: Modality = None,
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """Score the coherence of any model's topics."""
    from coocdb.coherence.topic_files import read_topic_file

    given, measures, tops = read_topic_file(topics), _values(measure), _values(top) or [10]
    options = {"width": _number(width), "top": None if tops == [0] else tops, "shift": shift, "missing": missing}
    options |= {"modality": modality, "jobs": jobs}
    if explain is not None:
        given = [topic for topic in given if str(topic.label) == explain]
        if not given:
            raise UsageError(f"{topics} has no topic {explain!r}. The first column of the scores names the topics.")
    with reading(store) as snapshot:
        answer = answers.coherence(snapshot, given, list(DEFINITIONS) if measures == ["all"] else measures, **options)
        if explain is not None or plot:
            lowest = min(answer["topics"], key=lambda topic: topic["score"])
            own = options_for(answer["measure"], options)
            explanation = snapshot.explain(lowest["words"], answer["measure"], **own)
            if plot:
                explanation.plot(plot, overwrite=overwrite)
                note(f"Saved the heat map of topic {lowest['label']!r} as {plot}.")
            answer["explanation"] = answers.explanation(explanation)
    if as_json:
        return print_json(answer)
    if explain is not None:
        return _print_explanation(explanation)
    _print_scores(answer)


def _values(given: list[str] | None) -> list[Any]:
    return [_number(value.strip()) for values in given or () for value in values.split(",")]


def _number(text: str | None) -> Any:
    """A whole number as an int. Anything else goes on as it is, to be checked where it is used."""
    return int(text) if text and text.removeprefix("-").isdecimal() else text


def _print_scores(answer: answers.Answer) -> None:
    measures, topics = answer["measures"], answer["topics"]
    columns = {}
    for name, own in measures.items():
        columns[name] = [topic["scores"][name] for topic in topics] + [own["mean"]]
        for top, part in own["by_top"].items() if len(own["by_top"]) > 1 else ():
            columns[f"{name}@{top}"] = [*part["scores"], part["mean"]]
    lacking = [{word for own in measures.values() for word in own["missing"][index]} for index in range(len(topics))]
    words = [
        " ".join(f"[{word}]" if word in lacked else f'"{word}"' if " " in word else word for word in topic["words"])
        for topic, lacked in zip(topics, lacking, strict=True)
    ]
    labels = [str(topic["label"]) for topic in topics]
    print_table(["topic", *columns, "words"], zip([*labels, "mean"], *columns.values(), [*words, ""], strict=True))
    print()
    fields = {name: answer[name] for name in ("diversity", "coverage", "generation")}
    print_fields(fields | {name: _described(own["settings"]) for name, own in measures.items()})
    if any(lacking):
        fate = "are left out" if answer["settings"]["missing"] == "drop" else "count against their topics"
        note(f"Words in brackets have no count in the store, and {fate}.")
    for name, reason in answer["left_out"].items():
        note(f"Left out {name}: {reason}")


def _print_explanation(explanation: Explanation) -> None:
    value = "npmi" if explanation.measure == "c_v" else explanation.measure
    print_table(["word", "word", value, "count"], sorted(explanation.pairs, key=lambda pair: -pair.score))
    print()
    print_table(["word", explanation.measure, "count"], explanation.words)
    print()
    fields = {explanation.measure: explanation.score, "weakest": explanation.weakest}
    fields |= {"missing": ", ".join(explanation.missing) or None, "out of": explanation.total}
    print_fields(fields | {"generation": explanation.generation, "settings": _described(explanation.settings)})


def _described(settings: dict[str, Any]) -> str:
    tops = ",".join(map(str, settings["top"] or ["all"]))
    return ", ".join(f"{name} {value}" for name, value in (settings | {"top": tops}).items())
