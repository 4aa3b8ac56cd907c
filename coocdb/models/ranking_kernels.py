"""The loops behind topics' top words."""

from coocdb.arrays import Array
from coocdb.jit import Pointer, helper, int64, kernel, lesser, pointer, prefetch
from coocdb.models.lanes import LANES, any_above, load

_MIXER = 0x1E3779B97F4A7C15
_KEYS_AHEAD = 16


@helper
def _replace_lightest(weights: Pointer, rows: Pointer, at: int, size: int, weight: float, row: int) -> None:
    """In a heap whose root is its lightest item; of equal ones, that of the latest row."""
    place = int64(0)
    while 2 * place + 1 < size:
        child = 2 * place + 1
        left, right = at + child, at + lesser(child + 1, size - 1)
        child += (weights[right] < weights[left]) | ((weights[right] == weights[left]) & (rows[right] > rows[left]))
        if weights[at + child] >= weight:
            break
        weights[at + place], rows[at + place] = weights[at + child], rows[at + child]
        place = child
    weights[at + place], rows[at + place] = weight, row


@kernel
def find_heaviest(matrix: Array, start: int, stop: int, weights: Array, rows: Array, floors: Array) -> None:
    """For columns [start, stop), the largest positive values and their rows, in no order. The outputs start at 0.

    Values up to a column's floor are passed over.
    """
    size, lightest = weights.shape[1], pointer(floors)
    for row in range(len(matrix)):
        values = pointer(matrix[row])
        for first in range(start, stop, LANES):
            if first + LANES <= stop and not any_above(load(values, first), load(lightest, first - start)):
                continue
            for t in range(first, lesser(first + LANES, stop)):
                if values[t] > lightest[t - start] and values[t] > pointer(weights)[t * size]:
                    _replace_lightest(pointer(weights), pointer(rows), t * size, size, values[t], row)


@helper
def _slot_of(key: int, mask: int) -> int:
    return (((key ^ key >> 29) * _MIXER) >> 31) & mask


@helper
def _probe(entries: Pointer, mask: int, key: int) -> int:
    """The slot that holds a key, or else the empty one where it belongs. An empty slot holds 0."""
    slot = _slot_of(key, mask)
    while entries[slot] != key and entries[slot] != 0:
        slot = (slot + 1) & mask
    return slot


@kernel
def enter_keys(keys: Array, table: Array, slots: Array) -> None:
    """Give each key's slot in an open-addressing table, entering those that it lacks."""
    mask, entries, wanted = len(table) - 1, pointer(table), pointer(keys)
    for i in range(len(keys)):
        prefetch(entries, _slot_of(wanted[lesser(i + _KEYS_AHEAD, len(keys) - 1)], mask))
        pointer(slots)[i] = slot = _probe(entries, mask, wanted[i])
        entries[slot] = wanted[i]


@kernel
def look_up_keys(keys: Array, table: Array, values: Array, out: Array) -> None:
    """Give the value in each key's slot, or in the empty slot where it belongs."""
    mask, entries, wanted = len(table) - 1, pointer(table), pointer(keys)
    for i in range(len(keys)):
        ahead = _slot_of(wanted[lesser(i + _KEYS_AHEAD, len(keys) - 1)], mask)
        prefetch(entries, ahead)
        prefetch(pointer(values), ahead)
        pointer(out)[i] = pointer(values)[_probe(entries, mask, wanted[i])]
