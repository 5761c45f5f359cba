"""What the indexes offer of a project (PEP 503 and 691), and which of it this Python can use."""

from __future__ import annotations

import functools
import json
import platform
import re
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime, timezone
from html.parser import HTMLParser
from operator import attrgetter
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

import web
from job import JOB, WORK, key_of, write_whole
from vendored import specifiers, tags, utils, versions

SIMPLE = "application/vnd.pypi.simple.v1"
ACCEPT = f"{SIMPLE}+json, {SIMPLE}+html;q=0.2, text/html;q=0.1"
FILE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._+!-]{0,254}")
SOURCE_ENDING = re.compile(r"\.(tar\.gz|tgz|tar\.bz2|tar\.xz|zip)$")
PYTHON = ".".join(re.findall(r"\d+", platform.python_version())[:3])
RANKS = {tag: rank for rank, tag in reversed(list(enumerate(tags.sys_tags())))}

pool = ThreadPoolExecutor(8)


@dataclass(eq=False)
class Archive:
    name: str
    version: Any
    file: str
    url: str = ""
    digest: str = ""
    python: str = ""
    yanked: bool = False
    uploaded: float | None = None
    metadata_digest: str = ""  # if the index serves that file by itself (PEP 658 and 714)
    origin: dict[str, str] = field(default_factory=dict)  # for the lock, if no index has it

    @property
    def is_wheel(self) -> bool:
        return self.file.endswith(".whl")

    def rank(self) -> int | None:
        """The lowest is best. None for a wheel that is meant for another Python or machine."""
        if not self.is_wheel:
            return len(RANKS) * 2
        own = utils.parse_wheel_filename(self.file)[3]
        return min((RANKS[tag] for tag in own if tag in RANKS), default=None)

    def build_tag(self) -> Any:
        """A wheel that was made again for the same version has a higher one."""
        return utils.parse_wheel_filename(self.file)[2] if self.is_wheel else ()

    def obstacle(self) -> str:
        """Why it cannot be chosen, if so."""
        if JOB["newest"] and self.uploaded is None:
            return "has no upload time in the index, so its age is unknown"
        if JOB["newest"] and self.uploaded > JOB["newest"]:
            return "is younger than the minimum release age"
        if not suits_python(self.python):
            return f"needs Python {self.python}"
        if self.rank() is None:
            return f"has no wheel for Python {PYTHON} on this machine"
        if JOB["wheels_only"] and not self.is_wheel:
            return "has no wheel, and --no-build is given"
        return ""


@functools.lru_cache(maxsize=None)
def suits_python(wanted: str) -> bool:
    try:
        return bool(specifiers.SpecifierSet(wanted).contains(PYTHON))
    except ValueError:
        return True  # As for pip and uv: old releases have all sorts of things here.


class Links(HTMLParser):
    """Puts a page of HTML in the terms of the JSON form."""

    def __init__(self) -> None:
        super().__init__()
        self.base = ""
        self.files: list[dict[str, Any]] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        if tag == "base":
            self.base = self.base or given.get("href", "")
        if tag != "a" or "href" not in given:
            return
        link = urlsplit(given["href"])
        marks = {name[5:]: value or True for name, value in given.items() if name[:5] == "data-"}
        name = unquote(link.path.rpartition("/")[2])
        self.files.append(dict(marks, filename=name, url=link.geturl(), hashes=link.fragment))


def version_in(file: str, name: str) -> Any:
    """Raises ValueError unless `file` names an archive of the project `name`."""
    if FILE_NAME.fullmatch(file) and file.endswith(".whl"):
        project, version = utils.parse_wheel_filename(file)[:2]
        if project == name:
            return versions.Version(str(version))
    elif FILE_NAME.fullmatch(file) and SOURCE_ENDING.search(file):
        project, _, version = SOURCE_ENDING.sub("", file).rpartition("-")
        if utils.canonicalize_name(project) == name:
            return versions.Version(version)
    raise ValueError(f"{file} is no archive of {name}")


def time_of(text: Any) -> float | None:
    found = re.fullmatch(r"([-\d]{10}T[:\d]{8})(\.\d+)?(Z|\+00:00)", str(text))
    if not found:
        return None
    return datetime.fromisoformat(found[1]).replace(tzinfo=timezone.utc).timestamp()


def sha256_in(hashes: Any) -> str:
    """JSON has a table of hashes, and HTML one "kind=digest"."""
    text = f"sha256={hashes.get('sha256')}" if isinstance(hashes, dict) else str(hashes)
    found = re.fullmatch("sha256=([0-9a-f]{64})", text.lower())
    return found[1] if found else ""


def archive_of(name: str, base: str, item: dict[str, Any]) -> Archive:
    python = item.get("requires-python")
    return Archive(
        name,
        version_in(item["filename"], name),
        item["filename"],
        url=urljoin(base, item["url"]).partition("#")[0],
        digest=sha256_in(item.get("hashes")),
        python=python if isinstance(python, str) else "",
        yanked=bool(item.get("yanked")),
        uploaded=time_of(item.get("upload-time")),
        metadata_digest=sha256_in(item.get("core-metadata", item.get("dist-info-metadata"))),
    )


def parse_page(name: str, base: str, kind: str, text: str) -> list[Archive]:
    if kind.endswith("json"):
        items = json.loads(text)["files"]
    else:
        links = Links()
        links.feed(text)
        items, base = links.files, urljoin(base, links.base)
    found = []
    for item in items:
        try:
            found.append(archive_of(name, base, item))
        except ValueError:
            continue  # An egg, an installer for Windows, or a version from before PEP 440.
    return found


def remembered(url: str) -> list[str]:
    """Each start of the helper within one stage must see the same index."""
    path = WORK / f"{key_of(url)}.json"
    if not path.exists():
        write_whole(path, json.dumps(web.get_text(url, ACCEPT)))
    return list(json.loads(path.read_bytes()))


def load(name: str) -> list[Archive]:
    """The first index that knows a name decides, so a public one cannot outbid a private one."""
    for index in JOB["indexes"]:
        try:
            page = remembered(f"{web.without_login(index).rstrip('/')}/{name}/")
        except web.Missing:
            continue
        return sorted(parse_page(name, *page), key=attrgetter("version"), reverse=True)
    return []


@functools.lru_cache(maxsize=None)
def ask_for(name: str) -> Future[list[Archive]]:
    """All archives of a project, newest first."""
    return pool.submit(load, name)


@functools.lru_cache(maxsize=None)
def releases(name: str) -> list[Archive]:
    """The best usable archive of each version, newest first."""
    usable: dict[Any, list[Archive]] = {}
    for archive in ask_for(name).result():
        if not archive.obstacle():
            usable.setdefault(archive.version, []).append(archive)
    for own in usable.values():
        own.sort(key=Archive.build_tag, reverse=True)
    return [min(own, key=lambda one: (one.yanked, one.rank())) for own in usable.values()]
