"""Experiments: functions whose arguments name parameters and other experiments."""

import copy
import inspect
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import joblib

from qevo._core.typing import Function
from qevo._core.validation import InputError
from qevo.companion.cache import cache
from qevo.companion.parameters import (
    Parameter,
    ParameterValues,
    convert_to_builtin_types,
    find_declared_parameters,
)
from qevo.companion.user_files import load_function

EXPERIMENT_NAMES = "_qevo_experiments"  # in a namespace: every name that has been one


@dataclass(eq=False)
class Experiment:
    function: Function
    source: str = ""  # where its table is read from; empty if it is computed

    def __post_init__(self) -> None:
        self.__name__ = self.function.__name__
        namespace = inspect.unwrap(self.function).__globals__
        namespace.setdefault(EXPERIMENT_NAMES, set()).add(self.__name__)

    def __call__(self, *args: object, **kwargs: object) -> object:
        return self.function(*args, **kwargs)


def experiment(function: Function) -> Experiment:
    """Mark a function whose arguments name parameters and other experiments."""
    return Experiment(function)


def read_from(source: str) -> Callable[[Function], Experiment]:
    """Mark an experiment that only reads a table. It is read again at every use."""
    return lambda function: Experiment(function, source)


def get_required_arguments(function: Function) -> list[str]:
    parameters = inspect.signature(function).parameters
    return [name for name, p in parameters.items() if p.default is p.empty]


class ExperimentResolver:
    """Resolves names in a notebook's namespace, as it is at each call."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self.namespace = namespace
        self.history: list[str] = namespace.get("In", [])
        self.setup_cell_count = namespace.setdefault(
            "_qevo_setup", len(self.history) - 1
        )
        self.function_parameters: Iterable[str] = ()

    def is_experiment(self, name: str) -> bool:
        return isinstance(self.namespace.get(name), Experiment)

    def resolve_name(self, name: str) -> Any:
        """Return a parameter's value, or a copy of an experiment's result."""
        if name in self.function_parameters:
            return self._resolve_function(self.get_parameter(name))
        if not self.is_experiment(name):
            return self.get_parameter(name)
        target = self.namespace[name]
        if target.source:
            return self.call_function(target.function)
        key = self.get_cache_key(name)
        result = cache.get_or_compute(key, lambda: self.call_function(target.function))
        return copy.deepcopy(result)

    def call_function(self, function: Function, *leading: object) -> Any:
        """Call with `leading`, and with what the remaining arguments name."""
        names = get_required_arguments(function)[len(leading) :]
        return function(*leading, **{name: self.resolve_name(name) for name in names})

    def get_cache_key(self, name: str) -> Hashable:
        """Return a key of the experiment and its argument values, or of a value."""
        target = self.namespace.get(name)
        if not isinstance(target, Experiment) or target.source:
            return _make_hashable(self.resolve_name(name))
        return target, *map(self.get_cache_key, get_required_arguments(target.function))

    def find_dependencies(self, names: Iterable[str]) -> list[str]:
        """Return `names` and all that their arguments name, recursively."""
        dependencies = []
        for name in names:
            if self.is_experiment(name):
                arguments = get_required_arguments(self.namespace[name].function)
                dependencies += self.find_dependencies(arguments)
            dependencies.append(name)
        return dependencies

    def get_parameter(self, name: str) -> Any:
        if name not in self.namespace:
            raise InputError(f"{name} is not defined; run the cell that sets it")
        declared = find_declared_parameters(self.history, self.setup_cell_count)
        if name not in declared and name in self.namespace.get(EXPERIMENT_NAMES, ()):
            raise InputError(
                f"{name} is the name of an experiment, but a cell has assigned to it; "
                "rename that variable, and run the cell that defines the experiment"
            )
        return declared.get(name, Parameter(name)).convert_value(self.namespace[name])

    def describe_parameters(self, names: Iterable[str] = ()) -> ParameterValues:
        """Return the declared parameters, and any that `names` use, as JSON values."""
        declared = find_declared_parameters(self.history, self.setup_cell_count)
        return {
            name: _to_json_value(self.get_parameter(name))
            for name in [*declared, *self.find_dependencies(names)]
            if name in self.namespace and not self.is_experiment(name)
        }

    @contextmanager
    def override_parameters(self, values: ParameterValues) -> Iterator[None]:
        """Set `values` in the namespace, so that any function that reads one sees it."""
        original = {
            name: self.namespace[name] for name in values.keys() & self.namespace
        }
        entries = cache.entries
        self.namespace.update(values)
        cache.entries = {} if values else entries
        try:
            yield
        finally:
            for name in values:
                del self.namespace[name]
            self.namespace.update(original)
            cache.entries = entries

    def _resolve_function(self, value: Any) -> object:
        if isinstance(value, list):
            return list(map(self._resolve_function, value))
        if callable(value) or value == "":
            return None if value == "" else value
        if callable(self.namespace.get(value)):
            return self.namespace[value]
        return load_function(value, cache.get_or_compute("user modules", dict))


def _make_hashable(value: object) -> Hashable:
    if isinstance(value, list | tuple):
        return tuple(map(_make_hashable, value))
    return (type(value), value) if isinstance(value, Hashable) else joblib.hash(value)


def _to_json_value(value: object) -> object:
    value = convert_to_builtin_types(value)
    if isinstance(value, list):
        return list(map(_to_json_value, value))
    if value is None or isinstance(value, int | float | str):
        return value
    return getattr(value, "__name__", None) or str(value)
