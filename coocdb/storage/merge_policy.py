"""Which files to merge, decided from their sizes alone. Only neighbours merge, so documents keep their order."""

from collections.abc import Sequence

MAX_OPEN_INPUTS = 16
_TIER_RATIO = 6.5  # so eight of a size merge
_TINY_POSITIONS = 1 << 16
_MEDIUM_POSITIONS = 1 << 22


def first_to_merge(live_positions: Sequence[int], new_positions: int) -> int:
    """The index of the oldest live segment that an addition is merged with, along with all newer ones.

    A segment waits until the newer ones outweigh it several times, so a token is rewritten only a few times.
    Every live segment slows lookups down, so tiny additions, whose cost is mostly fixed, merge more eagerly.
    """
    first, newer = len(live_positions), new_positions
    for index in reversed(range(len(live_positions))):
        size = live_positions[index]
        is_eager = new_positions <= _TINY_POSITIONS and size <= _MEDIUM_POSITIONS
        if size <= _TINY_POSITIONS or newer >= size * (1 / 4 if is_eager else _TIER_RATIO):
            first = index
        newer += size
    return first


def next_merge_group(sizes: Sequence[int]) -> slice:
    """All the files if they can be open at once; otherwise the lightest neighbours that bring that closer."""
    if len(sizes) <= MAX_OPEN_INPUTS:
        return slice(0, len(sizes))
    width = min(MAX_OPEN_INPUTS, len(sizes) - MAX_OPEN_INPUTS + 1)
    start = min(range(len(sizes) - width + 1), key=lambda start: sum(sizes[start : start + width]))
    return slice(start, start + width)
