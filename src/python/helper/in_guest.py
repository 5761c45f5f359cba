"""Runs in a guest: checks out a repository, or has a build backend make a wheel (PEP 517)."""

from __future__ import annotations

import functools
import importlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
OUT = Path(sys.argv.pop())


def clone(repository: str, revision: str) -> None:
    def git(*arguments: str) -> bytes:
        ended = subprocess.run(["git", *arguments], stdout=subprocess.PIPE, check=False)
        if ended.returncode != 0:
            sys.exit(ended.returncode)
        return ended.stdout

    if not shutil.which("git"):
        sys.exit("git is not installed")
    os.environ["GIT_TERMINAL_PROMPT"] = "0"
    os.chdir(tempfile.mkdtemp())
    git("clone", "--quiet", "--mirror", "--", repository, ".")
    # As in a checkout. What export-subst fills in would change whenever a branch or tag moves.
    Path("info").mkdir(exist_ok=True)
    Path("info/attributes").write_text("* -export-subst -export-ignore\n")
    commit = git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    (OUT / "commit").write_bytes(commit)
    git("archive", "--prefix=source/", f"--output={OUT}/source.tar", commit.decode().strip())


def build(task: dict[str, Any]) -> None:
    # The same archive should give the same wheel. Zip knows no time before 1980.
    os.environ["SOURCE_DATE_EPOCH"] = "946684800"
    if task["commit"]:
        # The archive has no history from which a version could be worked out.
        os.environ["SETUPTOOLS_SCM_PRETEND_VERSION"] = f"0+g{task['commit'][:12]}"
    os.chdir(HERE / "source" / task["inner"])
    sys.path[:1] = map(os.path.abspath, task["system"].get("backend-path", []))
    module, _, inside = task["system"]["build-backend"].partition(":")
    names = inside.split(".") if inside else []
    backend: Any = functools.reduce(getattr, names, importlib.import_module(module))

    if task["may_ask"] and hasattr(backend, "get_requires_for_build_wheel"):
        asked = set(backend.get_requires_for_build_wheel()) - set(task["system"]["requires"])
        if asked:
            (OUT / "asked").write_text(json.dumps(sorted(asked)))
            return
    folder = tempfile.mkdtemp()
    shutil.copyfile(Path(folder, backend.build_wheel(folder)), OUT / "wheel")


if __name__ == "__main__":
    TASK = json.loads((HERE / "task.json").read_bytes())
    if "repository" in TASK:
        clone(TASK["repository"], TASK["revision"])
    else:
        build(TASK)
