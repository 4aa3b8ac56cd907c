"""Topics of several levels, with the links between them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from coocdb.arrays import Array

_WEAKEST_PARENT = 0.2  # of a child's mass


def topic_tree(words: Sequence[list[list[str]]], shares: Sequence[Array], psi: Sequence[Array]) -> list[dict[str, Any]]:
    """The first level's topics as nodes, each with its `children`, the largest first.

    A topic stands under its likeliest parent. Its `parents` list that one and any other that gives a fifth of its mass.
    """
    levels: list[list[dict[str, Any]]] = [
        [
            {"level": level, "topic": topic, "share": float(share), "words": own, "parents": [], "children": []}
            for topic, (own, share) in enumerate(zip(words[level], shares[level], strict=True))
        ]
        for level in range(len(words))
    ]
    for level, links in enumerate(psi):
        masses = links * np.asarray(shares[level])[:, None]
        for child in np.argsort(-np.asarray(shares[level + 1]), kind="stable").tolist():
            node, chances = levels[level + 1][child], masses[:, child] / (masses[:, child].sum() or 1)
            best, *others = np.argsort(-chances, kind="stable").tolist()
            parents = [best, *(parent for parent in others if chances[parent] >= _WEAKEST_PARENT)]
            node["parents"] = [{"topic": parent, "probability": float(chances[parent])} for parent in parents]
            levels[level][best]["children"].append(node)
    return levels[0]
