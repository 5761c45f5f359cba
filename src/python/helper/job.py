"""What one run of the helper is asked to do, and the two ways in which it ends early.

src/python/helper_run.h describes the exchange.
"""

from __future__ import annotations

import hashlib
import json
import os
import stat
import sys
from pathlib import Path
from typing import IO, Any, Dict

TREE = Path("/project")
WORK = TREE / ".work"
CACHE = Path("/cache")
HERE = Path(__file__).parent
SERIES = "{}.{}".format(*sys.version_info)
MAX_TEXT_BYTES = 64 << 20

# Entries of a lock. What the source archive "a" is built with has keys such as "a>setuptools".
Pins = Dict[str, Dict[str, Any]]

JOB: dict[str, Any] = json.loads((HERE / "job.json").read_bytes())


class Failure(Exception):
    """A message for the user. If `unfit`, another Python may do better."""

    def __init__(self, text: str, fix: str = "", unfit: bool = False) -> None:
        super().__init__(text)
        self.answer = {"error": text, "fix": fix, "unfit": unfit}


class Order(Exception):
    """Work that only the monitor can arrange. The helper then starts over, and finds it done."""

    def __init__(self, **answer: Any) -> None:
        super().__init__()
        self.answer = answer


def key_of(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def open_plain(path: Path) -> IO[bytes]:
    """For what a package wrote: a link could lead to our job, which holds the passwords."""
    if path.resolve() != path or not stat.S_ISREG(path.lstat().st_mode):
        raise Failure(f"a package's {path.name} is not a plain file")
    return path.open("rb")


def read_bounded(stream: IO[bytes], what: str) -> bytes:
    content = stream.read(MAX_TEXT_BYTES + 1)
    if len(content) > MAX_TEXT_BYTES:
        raise Failure(f"{what} is larger than {MAX_TEXT_BYTES >> 20}M")
    return content


def read_plain(path: Path) -> str:
    with open_plain(path) as stream:
        return read_bounded(stream, path.name).decode(errors="replace")


def write_whole(path: Path, text: str) -> None:
    """A kill must not leave half a file for the next attempt."""
    partial = path.with_name(f"{path.name}.partial")
    partial.write_bytes(text.encode())
    os.replace(partial, path)


def unpacked(purpose: str, labels: dict[str, str], strip: bool = False) -> Path:
    """A folder that holds each of these archives of the cache, under its digest."""
    folder = WORK / key_of(purpose, labels)
    if not folder.exists():
        folder.mkdir()
        if labels:
            raise Order(unpack=labels, folder=folder.name, strip=strip)
    return folder
