"""A test for interaction that compares objective values, and never their differences.

Variables interact with x[j] if perturbing them reverses the order of two settings of
x[j]. No increasing transform of the objective can cause or undo that. Bisection finds
them in few evaluations, as in recursive ranking grouping (Komarnicki and others, 2023).
"""

import math

import numpy as np

from qevo._core.typing import Floats, Integers
from qevo.guided_mas.context import MACHINE_EPSILON, Context

FLOAT32_EPSILON = 2.0**-23
PROBE_OFFSETS = np.array([-4, -0.9, 0, 1, 4])  # from x, in perturbations
BISECTION_COUNT = 12  # halvings of the interval between two probes
# Fractions of a perturbation, to measure the noise. Larger noise needs a later row.
JITTERS = np.outer([1e-7, 1e-4, 2e-2], np.arange(8))
MIN_TREND = 1e-8  # a smaller relative change of a reversal is round-off error
NOISE_FACTOR = 5  # a reversal counts if it is this many times the measured noise


class InteractionTest:
    """Three probes that differ only in variable `j`, and have nearly equal values.

    The first lies across a minimum from the other two, and its value is between theirs.
    So even a small shift of that minimum changes their order.
    """

    def __init__(self, context: Context, j: int) -> None:
        self.context = context
        self.perturbed = context.sample_perturbation()
        probes = np.tile(context.x, (len(PROBE_OFFSETS), 1))
        probes[:, j] += PROBE_OFFSETS * (self.perturbed - context.x)[j]
        probes = probes.clip(*context.bounds)
        values = context.evaluate_points(probes)
        # Keep the lowest inner probe and its neighbors, in the order middle, low, high.
        start = values[1:-1].argmin()
        order = start + np.argsort(values[start : start + 3], stable=True)[[1, 0, 2]]
        self.probes, values = probes[order], values[order]
        for _ in range(BISECTION_COUNT):
            midpoint = (self.probes[1] + self.probes[2]) / 2
            (value,) = context.evaluate_points([midpoint])
            if value == values[0]:
                break
            row = 1 if value < values[0] else 2
            self.probes[row], values[row] = midpoint, value
        self.signs = np.sign(values[1:] - values[0])  # 0 for a tie, which has no order

    def select_variables(
        self, candidates: Integers, noise: float = math.inf, is_implied: bool = False
    ) -> list[int]:
        """Return those of `candidates` whose perturbation reverses the order.

        `noise` is that of a superset. `is_implied` says that the superset has shown a
        reversal, and that its other variables have not.
        """
        count = len(candidates)
        # The first two candidates are tried separately, which is enough for a chain.
        split = min(2, count // 2) if noise == math.inf else count // 2
        if count == 1 or not is_implied:
            reversal = self._measure_reversal(candidates) if count else 0
            if 0 < reversal <= noise:
                noise = self._measure_noise(candidates)
            if not reversal > noise:
                return []
        if count == 1:
            return candidates.tolist()
        found = self.select_variables(candidates[:split], noise)
        if not 2 * len(found) > split > 2:
            return found + self.select_variables(candidates[split:], noise, not found)
        for candidate in candidates[split:, None]:  # where most interact, test each
            found += self.select_variables(candidate, noise)
        return found

    def _measure_noise(self, variables: Integers) -> float:
        """Return the largest reversal that noise or rounding could explain.

        A real one changes smoothly with the perturbation. Third differences remove that
        trend and leave the noise. If no trend exceeds the noise, no reversal counts.
        """
        for jitters in JITTERS:
            replicates = [self._measure_reversal(variables, t) for t in jitters]
            noise = NOISE_FACTOR * abs(np.diff(replicates, 3)).max()
            if np.ptp(replicates) > noise + MIN_TREND * replicates[0]:
                return noise
        return math.inf

    def _measure_reversal(self, variables: Integers, jitter: float = 0.0) -> float:
        """Return by how much the order is reversed, beyond the round-off error."""
        points = self.probes.copy()
        perturbed = self.perturbed[variables]
        points[:, variables] = perturbed + jitter * (points[0, variables] - perturbed)
        values = self.context.evaluate_points(points)
        reversal = (self.signs * (values[0] - values[1:])).max()
        return reversal - bound_round_off_error(values, len(self.perturbed))


def bound_round_off_error(values: Floats, term_count: int) -> float:
    """Bound the error of a difference of `values`, each a sum of `term_count` terms."""
    is_float32 = (values == values.astype(np.float32)).all()
    epsilon = FLOAT32_EPSILON if is_float32 else MACHINE_EPSILON
    return (math.sqrt(term_count) + 2) * epsilon * abs(values).max()
