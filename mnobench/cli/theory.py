"""`mnobench theory`: evaluate one formula of the papers."""

import inspect
import json
import math
import reprlib
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import ConfigDict, ValidationError, validate_call
from typer import Argument, Option

from mnobench.cli.options import Plugins, registry_with
from mnobench.errors import InputError
from mnobench.registry import suggest

EXAMPLE = """theory ws_rate --inputs '{"ln_n_alpha": 6.9, "dW": 1, "dU": 1, "dV": 1}'"""


def theory(
    formula: Annotated[str, Argument(help="A name from `mnobench list formulas`.")],
    inputs: Annotated[
        str, Option(metavar="JSON", help="The formula's inputs, which `mnobench show` lists.")
    ] = "{}",
    plugins: Plugins = None,
) -> None:
    """Evaluate a formula of the papers, without training.

    The results are printed as JSON.
    """
    entry = registry_with(plugins).find("formula", formula.replace("-", "_"))
    try:
        given = json.loads(inputs, object_pairs_hook=_unique_keys)
    except (ValueError, RecursionError) as error:
        raise InputError(f"--inputs: {error}. Expected JSON, as in: mnobench {EXAMPLE}") from None
    if not isinstance(given, dict):
        raise InputError(f"--inputs: expected a JSON object, as in: mnobench {EXAMPLE}")
    function = entry.load()
    try:
        _check_keys(function, given)
        results = validate_call(config=ConfigDict(allow_inf_nan=False))(function)(**given)
        text = json.dumps(results, indent=1)
        if not all(math.isfinite(v) for v in results.values() if isinstance(v, float)):
            raise OverflowError
    except ValidationError as failure:
        raise InputError(f"{entry.name}: {_explain(failure)}") from None
    except ValueError as error:
        raise InputError(f"{entry.name}: {error}") from None
    except ArithmeticError:
        raise InputError(f"{entry.name}: these inputs give numbers beyond float64") from None
    print(text)


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for key, value in pairs:
        if key in keys:
            raise ValueError(f"the key {reprlib.repr(key)} is set twice")
        keys[key] = value
    return keys


def _check_keys(function: Callable[..., Any], given: dict[str, Any]) -> None:
    parameters = inspect.signature(function).parameters
    for key in given:
        if key not in parameters:
            hint = suggest(key, parameters) or f" Expected some of: {', '.join(parameters)}."
            raise ValueError(f"unknown input {reprlib.repr(key)}.{hint}")
    required = (name for name, p in parameters.items() if p.default is p.empty)
    if missing := [name for name in required if name not in given]:
        raise ValueError(f"--inputs lacks {', '.join(missing)}")


def _explain(failure: ValidationError) -> str:
    error = failure.errors()[0]
    key = "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in error["loc"]).lstrip(".")
    if error["type"] == "value_error":
        return f"{key}: {error['ctx']['error']}"
    if error["type"] == "missing":
        return f"--inputs lacks {key}"
    expected = error["msg"].replace("Input should be", "expected")
    return f"{key}: {expected}, got {reprlib.repr(error['input'])}"
