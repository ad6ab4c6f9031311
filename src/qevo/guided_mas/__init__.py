"""`guided-mas`: our extension. Nothing in this package is from the paper."""

from qevo.guided_mas.agent import OPERATOR_NAMES
from qevo.guided_mas.bandit import INACTIVE, Bandit
from qevo.guided_mas.optimizer import GuidedMAS

__all__ = ["INACTIVE", "OPERATOR_NAMES", "Bandit", "GuidedMAS"]
