"""A hash table from state keys, which are any floats, to the rows 0, 1, ... of Q."""

from typing import NamedTuple

import numpy as np

from qevo._core.arrays import create_record
from qevo._core.jit import jitable_inline, jitable_methods
from qevo._core.rng import mix_bits
from qevo._core.typing import Floats, Record
from qevo._core.validation import MAX_EXACT_INTEGER, InputError

MAX_STATE_COUNT = 2**21  # checked by `Termination`


@jitable_methods
class StateTable(NamedTuple):
    """Open addressing with linear probing."""

    keys: Floats  # by row
    slots: np.ndarray  # a row plus 1, or 0 if the slot is empty
    slot_by_row: np.ndarray
    header: Record  # the number of rows in use

    def clear(self) -> int:
        """Remove every key, and return how many there were."""
        row_count = self.header.row_count
        for row in range(row_count):
            self.slots[self.slot_by_row[row]] = 0
        self.header.row_count = 0
        return row_count

    def find_or_insert(self, key: float) -> int:
        """Return the row of `key`.

        Every path reads `self` last, in the one `return`. Otherwise numba would update
        the arrays' reference counts, which doubles the time of an iteration.
        """
        header, mask = self.header, len(self.slots) - 1
        slot = _hash_key(key) & mask
        while self.slots[slot] and self.keys[self.slots[slot] - 1] != key:
            slot = (slot + 1) & mask
        if not self.slots[slot]:
            self.keys[header.row_count] = key
            self.slot_by_row[header.row_count] = slot
            header.row_count += 1
            self.slots[slot] = header.row_count
        return self.slots[slot] - 1


def create_state_table(capacity: int) -> StateTable:
    slots = np.zeros(2 << capacity.bit_length(), np.uint32)
    header = create_record(row_count=0)
    return StateTable(np.empty(capacity), slots, np.empty(capacity, np.uint32), header)


@jitable_inline
def encode_state(table: StateTable | None, key: float) -> int:
    """Return the row of `key`, or for a jitclass learner (no table) the key itself."""
    if table is not None:
        return table.find_or_insert(key)
    if not (abs(key) <= MAX_EXACT_INTEGER and key == int(key)):
        raise InputError(
            "a jitclass learner needs integer states of magnitude at most 2^53; "
            "pass a `state` function that returns them"
        )
    return int(key)


@jitable_inline
def _hash_key(key: float) -> int:
    if abs(key) < MAX_STATE_COUNT and key == int(key):
        return int(key)  # preserves cache locality
    return int(mix_bits(int(np.float64(key).view(np.uint64))) & 0xFFFFFFFF)
