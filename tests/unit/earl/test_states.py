import math

from hypothesis import given
from hypothesis import strategies as st

from qevo.earl.states import create_state_table

# Several integers are equal modulo the 32 slots, so they collide.
keys = st.sampled_from([0.0, -0.0, 32.0, 64.0, -32.0, 31.0, 63.0, 0.5, 1e300, math.inf])


@given(st.lists(st.lists(keys)))
def test_table_equals_dict_after_each_clear(runs):
    table = create_state_table(9)
    for run in runs:
        expected = {}
        for key in run:
            assert table.find_or_insert(key) == expected.setdefault(key, len(expected))
        assert table.clear() == len(expected)
