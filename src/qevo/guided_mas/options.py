"""Validation of the options `policy`, `groups` and `agents`."""

from collections.abc import Iterable, Sequence

import numpy as np

from qevo._core.rng import RandomStream
from qevo._core.typing import Integers
from qevo._core.validation import InputError, option, whole
from qevo.guided_mas.agent import OPERATOR_NAMES
from qevo.guided_mas.bandit import Bandit, RandomPolicy

type Policy = str | Sequence[str] | type[Bandit]
type Groups = Iterable[Iterable[int]]


def parse_policy(policy: Policy) -> tuple[type[Bandit], list[int]]:
    """Return the policy's class, and the indices of its operators in ascending order."""
    all_operators = list(range(len(OPERATOR_NAMES)))
    if isinstance(policy, type) and issubclass(policy, Bandit):
        return policy, all_operators
    if not isinstance(policy, list | tuple):
        index = option("policy", policy, ("learned", "random", *OPERATOR_NAMES))
        if index < 2:
            return (Bandit, RandomPolicy)[index], all_operators
        policy = [str(policy)]
    if not policy:
        raise InputError(f"policy must name at least one operator, not {policy!r}")
    return Bandit, sorted({option("operator", name, OPERATOR_NAMES) for name in policy})


def parse_groups(
    groups: Groups | None, agents: int | None, size: int, rng: RandomStream
) -> list[Integers] | None:
    """Return the user's groups, or a random partition into `agents`, or else None."""
    if agents is not None:
        if groups is not None:
            raise InputError(f"pass groups or agents={agents!r}, but not both")
        permutation = np.arange(size)
        rng.shuffle(permutation)
        return np.array_split(permutation, whole("agents", agents, 1, size))
    if groups is None:
        return None
    try:
        index_lists = list(map(list, groups))
    except TypeError:
        raise InputError(
            f"groups must be lists of variable indices, not {groups!r:.80}"
        ) from None
    return [
        np.unique([whole("an index in groups", j, 0, size - 1) for j in indices])
        for indices in index_lists
        if indices
    ]
