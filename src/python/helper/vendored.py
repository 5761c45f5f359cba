"""The libraries inside pip, from the interpreter's own copy. Nothing else of pip is used."""

from __future__ import annotations

import functools
import importlib
import site
import sys
import sysconfig
from pathlib import Path
from typing import Any

from job import SERIES, Failure

OLDEST_PIP = (21, 2)


def places() -> list[Path]:
    installed = map(Path, site.getsitepackages())
    found = [folder for folder in installed if (folder / "pip/_vendor/resolvelib").is_dir()]
    bundled = Path(sysconfig.get_path("stdlib"), "ensurepip/_bundled")
    for folder in (bundled, Path("/usr/share/python-wheels")):
        found += sorted(folder.glob("pip-*.whl"), reverse=True)
    return found


@functools.lru_cache(maxsize=None)
def load_pip() -> None:
    for place in places():
        sys.path.append(str(place))
        try:
            version = importlib.import_module("pip").__version__
            if tuple(map(int, version.split(".")[:2])) >= OLDEST_PIP:
                importlib.import_module("pip._vendor.resolvelib")
                return
        except (ImportError, SyntaxError, TypeError, ValueError):
            pass  # It is meant for another Python.
        finally:
            sys.path.pop()
        for name in [name for name in sys.modules if name.partition(".")[0] == "pip"]:
            del sys.modules[name]
    raise Failure(
        f"Python {SERIES} at {sys.executable} has neither pip 21.2 or later nor ensurepip",
        "Install pip for it. On Debian and Ubuntu: sudo apt install python3-venv",
        unfit=True,
    )


def library(name: str) -> Any:
    load_pip()
    return importlib.import_module(f"pip._vendor.{name}")


markers = library("packaging.markers")
requirements = library("packaging.requirements")
resolvelib = library("resolvelib")
specifiers = library("packaging.specifiers")
tags = library("packaging.tags")
utils = library("packaging.utils")
versions = library("packaging.version")
toml: Any = importlib.import_module("tomllib") if sys.version_info >= (3, 11) else library("tomli")
