"""The exception tree. The command line prints these without a traceback and exits with their status."""

import difflib
import os
import traceback
from collections.abc import Iterable
from importlib.util import find_spec


class HolievalError(Exception):
    """Something went wrong that the user can act on."""

    exit_status = 1

    def _render_traceback_(self) -> list[str]:
        """What IPython and notebooks show."""
        if os.environ.get("HOLIEVAL_DEBUG"):
            return "".join(traceback.format_exception(self)).splitlines()
        return [f"{type(self).__name__}: {self}"]


class InputError(HolievalError, ValueError):
    """A wrong name, argument, file or flag."""

    exit_status = 2


class DataError(InputError):
    """A scenario's data is missing or unusable."""


class ModelError(HolievalError):
    """A model could not be loaded or run."""


class EndpointError(ModelError):
    """A server cannot be asked any more: it is down, or the key or the quota is at fault."""


class BudgetError(HolievalError):
    """A limit on money, tokens or time was reached."""

    exit_status = 3


class StoreError(HolievalError):
    """A run folder could not be read or written."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known names, or all of them if they are few."""
    known = sorted(set(known))
    by_lower = {candidate.lower(): candidate for candidate in known}
    near = difflib.get_close_matches(name.lower(), by_lower, n=3, cutoff=0.7)
    if not near and len(name) > 2:
        near = [each for each in by_lower if name.lower() in each or (len(each) > 3 and name.lower().startswith(each))][
            :3
        ]
    if near:
        return f"Did you mean {' or '.join(repr(by_lower[match]) for match in near)}?"
    return f"Choose from: {', '.join(known)}." if 0 < len(known) <= 12 else ""


def unknown(kind: str, name: object, known: Iterable[str], hint: str = "") -> InputError:
    parts = [f"unknown {kind} {name!r}.", suggest(str(name), known), hint]
    return InputError(" ".join(filter(None, parts)))


def require(user: str, *packages: str) -> None:
    """Names the extras that `user` needs and that are not installed. It imports none of them."""
    if missing := [package for package in packages if not find_spec(package.replace("-", "_"))]:
        raise InputError(f"{user} needs {' and '.join(missing)}. Run `pip install {' '.join(missing)}`.")


def raise_all(faults: Iterable[str], hint: str = "") -> None:
    """Report every fault at once, so that one edit fixes them all."""
    faults = list(dict.fromkeys(faults))
    if not faults:
        return
    text = faults[0] if len(faults) == 1 else "\n  ".join([f"{len(faults)} problems:", *faults])
    raise InputError(f"{text}\n{hint}" if hint else text)


def describe(error: BaseException) -> str:
    """One line about an exception from someone else's code."""
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0]}" if lines else type(error).__name__
