"""Named things that users can add to: scenarios, run spec functions, adapters, metrics, perturbations and clients."""

import importlib
import importlib.util
import logging
import os
import pkgutil
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, TypeVar

from holieval.errors import InputError, describe, unknown

T = TypeVar("T")
log = logging.getLogger("holieval")

_OUR_SCRIPT = re.compile(r"holieval(-\w+)?")
_PORTING = 'A port imports from holieval.helm: see "Porting from HELM" in docs/guides/extending.md.'


class Registry(Generic[T]):
    """Maps names to things of one kind. The built-in ones are imported on first use."""

    def __init__(self, kind: str, *packages: str) -> None:
        self.kind = kind
        self._unloaded = list(packages)
        self._items: dict[str, T] = {}
        self._aliases: dict[str, str] = {}

    def register(self, name: str, *aliases: str) -> Callable[[Any], Any]:
        """A decorator. A later registration replaces an earlier one, as rerunning a notebook cell should."""

        def add(item: Any) -> Any:
            if not is_built_in(item):
                self._load_built_ins()  # or they would later replace the user's own
            self._items[name] = item
            self._aliases.pop(name, None)
            self._aliases.update(dict.fromkeys(aliases, name))
            return item

        return add

    @contextmanager
    def holding(self, name: str, item: T) -> Iterator[None]:
        """Registers an item for the length of a `with` block."""
        before = self.get(name) if name in self else None
        self._items[name] = item
        try:
            yield
        finally:
            del self._items[name]
            if before is not None:
                self._items[name] = before

    def canonical(self, name: str) -> str | None:
        """The registered name that `name` is, or is an alias of."""
        self._load_built_ins()
        if name not in self._items and name not in self._aliases:
            load_entry_points()
        return name if name in self._items else self._aliases.get(name)

    def __contains__(self, name: str) -> bool:
        return self.canonical(name) is not None

    def get(self, name: str) -> T:
        """Look up a name, or a class by its import path, as HELM's specs give it."""
        if found := self.canonical(name):
            return self._items[found]
        module, _, attribute = name.rpartition(".")
        if not module or not all(part.isidentifier() for part in name.split(".")):
            raise unknown(self.kind, name, self.names())
        if name.startswith("helm."):
            raise unknown(self.kind, name, self.names(), f"HELM's own classes are not loaded. {_PORTING}")
        try:
            imported = importlib.import_module(module)
        except Exception as error:
            if isinstance(error, ModuleNotFoundError) and name.startswith(f"{error.name}."):
                hint = f"No module {error.name} is installed or lies beside a plug-in file."
                raise unknown(self.kind, name, self.names(), hint) from error
            raise _not_loaded(f"the {self.kind} {name!r}", error) from error
        if not hasattr(imported, attribute):
            raise unknown(self.kind, name, self.names(), f"The module {module} has no {attribute}.")
        return getattr(imported, attribute)

    def items(self) -> list[tuple[str, T]]:
        self._load_built_ins()
        load_entry_points()
        return sorted(self._items.items())

    def names(self) -> list[str]:
        return [name for name, _ in self.items()] + list(self._aliases)

    def _load_built_ins(self) -> None:
        while self._unloaded:
            package = importlib.import_module(self._unloaded.pop())
            for module in pkgutil.iter_modules(getattr(package, "__path__", [])):
                importlib.import_module(f"{package.__name__}.{module.name}")


def is_built_in(item: object) -> bool:
    return getattr(item, "__module__", "").startswith("holieval.")


def is_library_file(file: str) -> bool:
    """Whether a source file is Python's, holieval's or an installed package's, and so not the user's own."""
    if file.startswith("<frozen") or not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts):
        return True
    return file.startswith((*_installed_folders(), f"{Path(__file__).parent}{os.sep}"))


@cache
def _installed_folders() -> tuple[str, ...]:
    import sysconfig

    return tuple(sysconfig.get_path(kind) + os.sep for kind in ("stdlib", "purelib", "platlib"))


def has_loaded_user_code() -> bool:
    """Whether this process may have run a user's code: a file of theirs, a plug-in, or a task of lm-eval's."""
    from importlib.metadata import entry_points

    packages = [module for name, module in list(sys.modules.items()) if "." not in name]
    files = [vars(package).get("__file__") for package in packages if isinstance(package, ModuleType)]
    has_own_file = any(
        file and not is_library_file(file) and not _OUR_SCRIPT.fullmatch(Path(file).name) for file in files
    )
    return has_own_file or "lm_eval" in sys.modules or bool(entry_points(group="holieval"))


def register(name: str, *aliases: str) -> Callable[[type[T]], type[T]]:
    """Make a Scenario, Adapter, Metric, Perturbation or Client subclass available under `name`.

    `--plugins my_file.py` or `--plugins my.module` imports such code. An installed package needs no flag if it declares
    an entry point in the group `holieval`. Registering a name again, as a notebook cell does, replaces the class.
    """
    if not isinstance(name, str) or not name or set(name) & set(":,= "):
        raise InputError(f'register needs a name without spaces or ":,=", as in @register("triage"); got {name!r}')

    def add(cls: type[T]) -> type[T]:
        registry = getattr(cls, "registry", None)
        if not isinstance(registry, Registry):
            raise InputError(f"cannot register {cls!r}: subclass Scenario, Adapter, Metric, Perturbation or Client")
        if "name" not in vars(cls):
            cls.name = name  # type: ignore[attr-defined]
        return registry.register(name, *aliases)(cls)

    return add


@cache
def load_entry_points() -> None:
    """Import the installed packages that declare an entry point in the group `holieval`."""
    from importlib.metadata import entry_points

    for point in entry_points(group="holieval"):
        try:
            point.load()
        except Exception as error:  # someone else's broken package must not stop every command
            log.warning("The installed plug-in %s did not load: %s", point.value, describe(error))


def load_plugins(plugins: Iterable[str | Path]) -> None:
    """Import modules or Python files, whose decorators then register what they define."""
    for plugin in plugins:
        path = Path(plugin).expanduser()
        if path.suffix != ".py" and Path(*str(plugin).split(".")).with_suffix(".py").is_file():
            path = Path(*str(plugin).split(".")).with_suffix(".py")
            _search(Path())
        if path.suffix == ".py" and not path.is_file():
            raise InputError(f"plug-in file {str(plugin)!r} does not exist. Give a .py file or a module's name.")
        try:
            if path.suffix == ".py":
                _import_file(path)
            else:
                importlib.import_module(str(plugin))
        except Exception as error:
            raise _not_loaded(f"plug-in {str(plugin)!r}", error, path) from error


def _search(folder: Path) -> None:
    """Makes a folder's modules importable. It comes last, so that a user's datasets.py hides no installed package."""
    if (entry := str(folder.resolve())) not in sys.path:
        sys.path.append(entry)
    importlib.invalidate_caches()


def _import_file(path: Path) -> None:
    _search(path.resolve().parent)
    taken = sys.modules.get(path.stem)
    is_other = taken is not None and getattr(taken, "__file__", None) != str(path.resolve())
    name = f"{path.stem}_plugin" if is_other else path.stem
    spec = importlib.util.spec_from_file_location(name, path.resolve())
    assert spec
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    # Python's cached bytecode would hide an edit that keeps the file's size and is made within the same second.
    exec(compile(path.read_bytes(), str(path.resolve()), "exec", dont_inherit=True), vars(module))


def _not_loaded(what: str, error: Exception, plugin: Path | None = None) -> InputError:
    """Names the last line of the user's own code that led to the error, or failing that of any module."""
    import traceback

    frames = traceback.extract_tb(error.__traceback__)
    places = [(f.filename, f.lineno) for f in frames if not f.filename.startswith(("<", str(Path(__file__).parent)))]
    places += [(error.filename, error.lineno)] if isinstance(error, SyntaxError) and error.filename else []
    places = [place for place in places if place[0] != importlib.__file__]
    where = ""
    if places := [place for place in places if not place[0].startswith(_installed_folders())] or places:
        file, line = places[-1]
        where = f" (line {line})" if plugin and file == str(plugin.resolve()) else f" ({file}, line {line})"
    lacking = error.name or "" if isinstance(error, ImportError) else ""
    message = f"{what} did not load{where}: {describe(error)}"
    if lacking.partition(".")[0] == "helm" or lacking == "holieval.helm":
        message += f". {_PORTING}"
    return InputError(message)
