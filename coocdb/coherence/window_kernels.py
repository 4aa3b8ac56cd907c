"""Sets of windows as sparse bitmaps, and their overlaps.

A window is named by its first position in the span. A set is a list of (slot, mask): bit b of the mask stands for
window 64 * slot + b. A rare word's set is short, and a frequent word's is never longer than the plain bitmap.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from coocdb.arrays import Array
from coocdb.jit import greater, int64, kernel, lesser, pointer, pointer_at

# The columns of a table of sets.
SLOTS_ADDRESS, MASKS_ADDRESS, N_SLOTS, N_WINDOWS = range(4)


@intrinsic
def _count_bits(typing: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, _, args: builder.ctpop(args[0])


@kernel
def index_fields(borders: Array, size: int, width: int, shift: int, fields: Array) -> int:
    """Note the field at every 2^shift-th position of a span of `size`. Return how many windows start in the span."""
    n_windows = entry = int64(0)
    for field in range(borders.size - 1):
        start, stop = borders[field], borders[field + 1]
        n_windows += greater(lesser(greater(stop - width, start) + 1, size) - greater(start, 0), 0)
        while entry << shift < lesser(stop, size):
            fields[entry] = field
            entry += 1
    return n_windows


@kernel
def mark_windows(
    lists: tuple[Array, Array, Array],
    following: Array,
    lengths: Array,
    layout: tuple[Array, int, int, int, Array],
    out_slots: Array,
    out_masks: Array,
    table: Array,
) -> None:
    """Write, end to end, the set of windows that hold each phrase, and fill the table's sizes.

    `following` is a phrase's first position after the span, in the span's last field, or negative.
    `layout` is what `index_fields` took.
    """
    starts, stops, all_positions = lists
    all_borders, size, width, shift, all_fields = layout
    positions, borders, fields = pointer(all_positions), pointer(all_borders), pointer(all_fields)
    slots, masks, cursor = pointer(out_slots), pointer(out_masks), int64(-1)
    for phrase in range(starts.size):
        reach, stop, after = width - lengths[phrase], stops[phrase], following[phrase]
        first_cursor, slot, mask, covered, n_windows = cursor, int64(-1), int64(0), int64(0), int64(0)
        for index in range(starts[phrase], stop + (after >= 0)):
            position = positions[index] if index < stop else after
            inside = lesser(position, size - 1)
            field = int64(fields[inside >> shift])
            while borders[field + 1] <= inside:
                field += 1
            low = greater(greater(position - reach, borders[field]), covered)
            last = lesser(inside, greater(borders[field + 1] - width, borders[field]))
            if low > last:
                continue
            covered = last + 1
            n_windows += covered - low
            is_new = low >> 6 != slot
            cursor += is_new
            slot = low >> 6
            mask = (mask & (is_new - 1)) | (-1 << (low & 63))
            while slot < last >> 6:
                slots[cursor], masks[cursor] = slot, mask
                cursor, slot, mask = cursor + 1, slot + 1, int64(-1)
            mask &= ~(-2 << (last & 63))
            slots[cursor], masks[cursor] = slot, mask
        table[phrase, N_SLOTS], table[phrase, N_WINDOWS] = cursor - first_cursor, n_windows


@kernel
def count_overlaps(table: Array, hosts: Array, guests: Array, bitmap: Array, out: Array) -> None:
    """Count the windows that pairs of sets share. Pairs with one host should be neighbours, and guests the smaller.

    `bitmap` is zeroed scratch with a bit for each position of the span, and is left zeroed.
    """
    bits, spread = pointer(bitmap), int64(-1)
    for pair in range(hosts.size):
        host, guest = hosts[pair], guests[pair]
        count = table[host, N_WINDOWS] * (host == guest)
        if host != guest and table[host, N_SLOTS] > 0 and table[guest, N_SLOTS] > 0:
            if spread != host:
                spread = host
                slots = pointer_at(table[host, SLOTS_ADDRESS], np.int32)
                masks = pointer_at(table[host, MASKS_ADDRESS], np.int64)
                for index in range(table[host, N_SLOTS]):
                    bits[slots[index]] = masks[index]
            slots = pointer_at(table[guest, SLOTS_ADDRESS], np.int32)
            masks = pointer_at(table[guest, MASKS_ADDRESS], np.int64)
            for index in range(table[guest, N_SLOTS]):
                count += _count_bits(bits[slots[index]] & masks[index])
        out[pair] = count
        if spread == host and (pair + 1 == hosts.size or hosts[pair + 1] != host):
            slots = pointer_at(table[host, SLOTS_ADDRESS], np.int32)
            for index in range(table[host, N_SLOTS]):
                bits[slots[index]] = 0
            spread = int64(-1)
