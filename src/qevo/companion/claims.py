"""Verdicts: the rules in data/claims.toml, applied to the tables of a notebook."""

import ast
import builtins
import math
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from qevo._core.sources import compute_digest
from qevo.companion.paths import DATA
from qevo.companion.plotting.fingerprint import fingerprint_table
from qevo.companion.plotting.tables import brief

PAPERS = {"earl": "EA+RL", "qlde": "QL-DE"}
SEEDS = range(10)
MIN_AGREEING_SEEDS = 9
SEEDS_FILE = DATA / "seeds.csv"
_RULE_GLOBALS = {"np": np, "math": math, "brief": brief}

type Lookup = Callable[[str], object]  # gives a parameter or a table by its name


@dataclass(frozen=True)
class Claim:
    """One entry of data/claims.toml, whose header explains the fields."""

    id: str
    notebook: str
    location: str
    claim: str
    printed: str
    basis: str
    rule: str
    ours: str
    evidence: str = ""
    verdict: str = ""
    let: dict[str, str] = field(default_factory=dict)
    applies: str = "True"
    enough: str = "True"
    holds: str = "False"
    corrected: str = "False"
    fails: str = "True"

    @property
    def expressions(self) -> list[str]:
        """All of its Python expressions. The last one formats the finding."""
        conditions = [self.applies, self.enough, self.holds, self.corrected, self.fails]
        return [*self.let.values(), *conditions, f'f"""{self.ours}"""']

    @property
    def input_names(self) -> list[str]:
        """The tables and parameters that its expressions use."""
        return sorted(
            {*_find_free_names(text) for text in self.expressions} - self.let.keys()
        )

    def evaluate_expression(self, expression: str, lookup: Lookup) -> Any:
        values = {
            name: self.evaluate_expression(self.let[name], lookup)
            if name in self.let
            else lookup(name)
            for name in _find_free_names(expression)
        }
        return eval(f"({expression})", _RULE_GLOBALS | values)

    def decide_verdict(self, lookup: Lookup) -> str:
        """Return the verdict of one run."""
        if self.verdict:
            return self.verdict
        if self.evaluate_expression(self.enough, lookup):
            conditions = {
                "reproduced": self.holds,
                "corrected": self.corrected,
                "contradicted": self.fails,
            }
            for verdict, condition in conditions.items():
                if self.evaluate_expression(condition, lookup):
                    return verdict
        return "undecidable"

    def digest_rule_and_inputs(self, lookup: Lookup) -> str:
        """Digest the rule, and the tables and parameters to which it is applied."""
        values = [
            fingerprint_table(value) if isinstance(value, pd.DataFrame) else repr(value)
            for value in map(lookup, self.input_names)
        ]
        return compute_digest(*self.expressions[:-1], *values)

    def create_ledger_row(self, lookup: Lookup) -> dict[str, str]:
        """Return its fields, with the ledger's columns filled in for this run."""
        verdict = self.decide_verdict(lookup)
        finding = self.evaluate_expression(self.expressions[-1], lookup)
        agreeing = ""
        if self.basis == "sampled":
            # `qevo seeds` stored these, and they count only if this run is one of them.
            trials = pd.read_csv(SEEDS_FILE, dtype=str).query("id == @self.id")
            if self.digest_rule_and_inputs(lookup) in trials.trial.to_list():
                counts = trials.verdict.value_counts()
                agreeing = str(counts.get(verdict, 0))
                if int(agreeing) < MIN_AGREEING_SEEDS:
                    finding += (
                        f"; {counts.idxmax()} on {counts.max()} of {len(trials)} seeds"
                    )
                    verdict = "undecidable"
        return vars(self) | {
            "paper": PAPERS[self.id.partition("-")[0]],
            "claim": f"{self.claim} Rule: {self.rule}",
            "ours": finding,
            "verdict": verdict,
            "seeds_agreeing": agreeing,
        }


def _find_free_names(expression: str) -> set[str]:
    nodes = [
        node
        for node in ast.walk(ast.parse(f"({expression})"))
        if isinstance(node, ast.Name)
    ]
    bound = {node.id for node in nodes if isinstance(node.ctx, ast.Store)}
    return {node.id for node in nodes} - {*bound, *_RULE_GLOBALS, *vars(builtins)}


def load_claims(notebook: str | None = None) -> list[Claim]:
    """Return the claims of one notebook, or of all."""
    entries = tomllib.loads((DATA / "claims.toml").read_text("utf-8"))
    claims = [Claim(id=id, **fields) for id, fields in entries.items()]
    return [claim for claim in claims if notebook in (None, claim.notebook)]


def for_reading(ledger: pd.DataFrame) -> pd.DataFrame:
    """Return the columns of a ledger that fit on a page."""
    seeds = " (" + ledger.seeds_agreeing + f" of {len(SEEDS)} seeds)"
    basis = ledger.basis + seeds.where(ledger.seeds_agreeing != "", "")
    columns = ["location", "claim", "printed", "ours", "verdict"]
    return ledger[columns].assign(basis=basis)
