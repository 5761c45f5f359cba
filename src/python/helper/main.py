"""Resolves or installs Python packages, inside the package jail."""

from __future__ import annotations

import json
import os
from typing import Any

import layout
from job import JOB, TREE, WORK, Failure, Order, write_whole


def work() -> dict[str, Any]:
    # Byte code depends on what its process did before, so it gets a process of its own.
    if (TREE / "pyvenv.cfg").exists():
        layout.compile_all(TREE)
        return {"result": {}}

    import packages  # Here, since that fails where there is no pip.

    if "packages" not in JOB:
        return {"result": packages.resolve()}
    packages.install(JOB["packages"], TREE)
    return {}


def main() -> None:
    os.umask(0o022)
    WORK.mkdir(exist_ok=True)
    try:
        answer = work()
    except (Failure, Order) as ending:
        answer = ending.answer
    except Exception as error:  # An index or a package can be malformed in any number of ways.
        answer = {"error": f"cannot use a package or its index: {type(error).__name__}: {error}"}
    write_whole(WORK / "answer.json", json.dumps(answer))
    os._exit(0)  # Without waiting for downloads that nobody needs any more.


main()
