"""How an option is declared. Its flag, its Python keyword and its line in the reference all follow from that."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

from holieval.errors import InputError


@dataclass(frozen=True)
class Option:
    """One option: what `option()` was told, and the name, type and group that its class gives it."""

    default: Any
    help: str
    metavar: str | None = None
    also: tuple[str, ...] = ()
    """Other spellings of the flag. The long ones are Python keywords too."""
    at_least: float | None = None
    above: float | None = None
    read: Callable[[str], Any] | None = None
    """Turns typed text into the value where the type alone cannot. Its docstring says what it accepts."""
    common: bool = False
    """Whether the short help shows it."""
    repeated: bool = True
    """Whether it is part of the command that a run's manifest gives for repeating the run."""
    name: str = ""
    hint: Any = None
    group: str = ""

    @property
    def flag(self) -> str:
        """The main flag. What is on by default has a flag that turns it off."""
        prefix = "--no-" if self.default is True else "--"
        return prefix + self.name.replace("_", "-")

    @property
    def keywords(self) -> list[str]:
        return [self.name, *(flag[2:].replace("-", "_") for flag in self.also if flag.startswith("--"))]

    def check(self, value: Any) -> None:
        """Raise InputError if the value is out of bounds."""
        if value is None:
            return
        if self.at_least is not None and not self.at_least <= value < math.inf:
            wanted = f"{self.at_least} or more" if self.hint == int | None else f"a number, {self.at_least} or more"
            raise InputError(f"{self.name} is {value}, but must be {wanted}")
        if self.above is not None and not self.above < value < math.inf:
            raise InputError(f"{self.name} is {value}, but must be a number above {self.above}")


def option(default: Any, help: str, metavar: str | None = None, *, secret: bool = False, **details: Any) -> Any:
    """A field of an OptionGroup. `details` are those of Option, and a `secret` stays out of the group's repr."""
    metadata = {"option": Option(default, help, metavar, **details)}
    if isinstance(default, list):
        return dataclasses.field(default_factory=default.copy, metadata=metadata, repr=not secret)
    return dataclasses.field(default=default, metadata=metadata, repr=not secret)


@dataclass(frozen=True, kw_only=True)
class OptionGroup:
    """The options that one part of the program reads. A subclass's docstring heads them in the help."""

    topic: ClassVar[str]
    """The word that `--help` takes to show this group."""

    def __post_init__(self) -> None:
        for declared in options_of(type(self)):
            declared.check(vars(self)[declared.name])

    def given(self, group: "type[OptionGroup] | None" = None) -> dict[str, Any]:
        """The values that differ from their defaults: those of one of this object's groups, or all."""
        values = vars(self)
        options = options_of(group or type(self))
        return {each.name: values[each.name] for each in options if values[each.name] != each.default}


def groups_of(cls: type[OptionGroup]) -> list[type[OptionGroup]]:
    """The classes that declare options, among a group and its bases."""
    return [base for base in cls.__mro__ if issubclass(base, OptionGroup) and "topic" in vars(base)]


def options_of(cls: type[OptionGroup]) -> tuple[Option, ...]:
    """The options of a group and of its bases, in the order in which the help shows them."""
    return tuple(
        dataclasses.replace(field.metadata["option"], name=field.name, hint=field.type, group=group.topic)
        for group in groups_of(cls)
        for field in dataclasses.fields(group)
        if field.name in group.__annotations__
    )


@contextmanager
def named_as_typed(spellings: Mapping[str, str]) -> Iterator[None]:
    """An error that opens with an option's name gets the flag or keyword that the user typed for it."""
    try:
        yield
    except InputError as error:
        name, space, rest = error.args[0].partition(" ")
        error.args = (spellings.get(name, name) + space + rest,)
        raise


def count_or_fraction(text: str) -> int | float:
    """a count, or a fraction below 1"""
    number = float(text)
    return int(number) if number.is_integer() else number


def count_or_auto(text: str) -> int | None:
    """a whole number, or auto"""
    return None if text.startswith("auto") else int(text)


def duration(text: str) -> float:
    """a number of seconds, or a time such as 90s, 30m or 2h"""
    unit = {"s": 1, "m": 60, "h": 3600}.get(text[-1:])
    return float(text[:-1]) * unit if unit else float(text)


def last_seed(text: str) -> int | None:
    """a whole number, or lm-evaluation-harness's four seeds"""
    seeds = [None if seed.strip().lower() == "none" else int(seed) for seed in text.split(",")]
    if len(seeds) not in (1, 3, 4):
        raise ValueError
    # Only the fourth bears on a result: it draws the examples. With three, it keeps its default.
    return None if len(seeds) == 3 else seeds[-1]
