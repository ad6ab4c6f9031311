"""When an improvement is negligible, and when a search has stagnated."""

MIN_STALL_EVALUATIONS = 2000  # without improvement, before reinitialization


class StagnationTracker:
    """The progress of the context vector since it was last initialized."""

    def __init__(self, value: float, evaluation_count: int) -> None:
        self.initial_value = self.best_value = value
        self.started_at = self.improved_at = evaluation_count

    def get_tolerance(self, value: float, relative: float = 1e-15) -> float:
        """Return an improvement that is small relative to `value` and to the total one.

        So neither a minimum of 0 nor a large additive constant ends the search early.
        """
        return min(relative * abs(value), 1e-12 * (self.initial_value - value))

    def record_value(self, value: float, evaluation_count: int) -> None:
        if self.best_value - value > self.get_tolerance(value, relative=1e-8):
            self.best_value, self.improved_at = value, evaluation_count

    def has_stagnated(self, evaluation_count: int) -> bool:
        stall_limit = max(self.improved_at - self.started_at, MIN_STALL_EVALUATIONS)
        return evaluation_count - self.improved_at > stall_limit
