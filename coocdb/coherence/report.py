"""What scoring returns."""

import os
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class TopicScore(NamedTuple):
    label: int | str  # the topic's key, or its number from 0
    score: float
    words: list[str]  # the top words as given, without padding and repeats
    missing: list[str]  # those of them that the measure has no count for
    coverage: float  # the share of the words that are not missing


class TopScores(NamedTuple):
    """The topics cut to one length."""

    scores: list[float]
    mean: float
    diversity: float


@dataclass(frozen=True)
class CoherenceReport:
    """With several lengths in `top`, a score is the mean over them; words, coverage and diversity are the longest's."""

    measure: str
    mean: float
    coverage: float
    diversity: float  # the share of distinct words among all topics' top words
    generation: int
    settings: dict[str, Any]
    topics: list[TopicScore] = field(repr=False)
    by_top: dict[int, TopScores] = field(repr=False)
    matched: dict[str, str] = field(repr=False)  # words found under another spelling, or as a phrase

    @property
    def scores(self) -> list[float]:
        return [topic.score for topic in self.topics]

    @property
    def missing(self) -> list[list[str]]:
        return [topic.missing for topic in self.topics]


class WordScore(NamedTuple):
    word: str
    score: float  # its mean with the other words; for c_v, its cosine with the topic
    n: int  # the windows or documents that hold it, or its marginal in the pair index


class PairScore(NamedTuple):
    first: str
    second: str
    score: float  # for c_v, the NPMI
    n: int


@dataclass(frozen=True)
class Explanation:
    """Why one topic has its score. Words and pairs are in the topic's order."""

    measure: str
    score: float
    weakest: str | None
    words: list[WordScore]
    missing: list[str]
    pairs: list[PairScore] = field(repr=False)
    total: int  # what the counts are out of
    generation: int
    settings: dict[str, Any]

    def plot(self, path: str | os.PathLike[str] | None = None, *, overwrite: bool = False) -> Any:
        """A heat map of the pairs as a matplotlib Figure, saved too if given a path."""
        from coocdb.coherence.plot import heat_map

        return heat_map(self, path, overwrite)
