"""Chooses versions, with resolvelib."""

from __future__ import annotations

import platform
import re
from email.message import Message
from typing import Any, Callable, Iterable, Mapping, NamedTuple

import index
from index import PYTHON, Archive
from job import JOB, Failure
from vendored import markers, requirements, resolvelib, specifiers, utils

MAX_ROUNDS = 20_000
MAX_PROJECTS = 2_000
MAX_REASONS = 4
# Needs that nothing satisfies, by which the resolver passes a release over.
INTERPRETER = "<python>"
WELL_FORMED = "<metadata>"
# Markers compare these as versions, and some libraries fail on a kernel such as "6.1.0-9-amd64".
ENVIRONMENT = {
    **markers.default_environment(),
    "platform_release": re.split(r"[^\d.]", platform.release())[0].rstrip("."),
    "python_full_version": PYTHON,
}


class Need(NamedTuple):
    """Each extra of a project counts as a project of its own, which needs the plain one."""

    name: str
    extra: str
    specifier: Any

    def accepts(self, archive: Archive) -> bool:
        return bool(self.specifier.contains(archive.version, prereleases=True))

    def is_exact(self) -> bool:
        return any(one.operator[:2] == "==" and "*" not in one.version for one in self.specifier)

    def names_prerelease(self) -> bool:
        """A bound such as "<3.0dev" is there to keep pre-releases out."""
        return any(one.prereleases and one.operator[0] not in "<!" for one in self.specifier)


class Choice(NamedTuple):
    name: str
    extra: str
    archive: Archive


class Malformed(Failure):
    pass


def parse_needs(texts: Iterable[str], asker: str, extras: Iterable[str] = ("",)) -> list[Need]:
    needs = []
    for text in texts:
        try:
            parsed = requirements.Requirement(text)
        except ValueError as error:
            raise Malformed(f"{asker} has a malformed requirement: {text}") from error
        marker = parsed.marker
        if marker and not any(marker.evaluate({**ENVIRONMENT, "extra": one}) for one in extras):
            continue
        if parsed.url:
            fix = "Only the command itself may name an address, in --from or --with."
            raise Failure(f"{asker} wants {parsed.name} from outside the index", fix)
        name = utils.canonicalize_name(parsed.name)
        for extra in ["", *sorted(map(utils.canonicalize_name, parsed.extras))]:
            needs.append(Need(name, extra, parsed.specifier))
    return needs


def matching(needs: list[Need], archives: list[Archive]) -> list[Archive]:
    """As uv: a pre-release only where one is named or there is no other, a yanked one if pinned."""
    early = JOB["prerelease"] == "allow"
    if JOB["prerelease"] == "":
        named = any(need.names_prerelease() for need in needs)
        early = named or all(archive.version.is_prerelease for archive in archives)
    exact = any(need.is_exact() for need in needs)
    return [
        archive
        for archive in archives
        if (early or not archive.version.is_prerelease)
        and (exact or not archive.yanked)
        and all(need.accepts(archive) for need in needs)
    ]


class Provider(resolvelib.AbstractProvider):  # type: ignore[misc]
    def __init__(self, metadata_of: Callable[[Archive], Message], direct: list[Archive]) -> None:
        self.metadata_of = metadata_of
        self.direct = {archive.name: archive for archive in direct}
        self.order: dict[tuple[str, str], int] = {}

    def identify(self, requirement_or_candidate: Need | Choice) -> str:
        name, extra = requirement_or_candidate[:2]
        self.order.setdefault((name, extra), len(self.order))
        if len(self.order) > MAX_PROJECTS:
            raise Failure(f"it needs more than {MAX_PROJECTS} packages")
        return f"{name} {extra}"

    def get_preference(self, identifier: str, information: Any, **_: Any) -> tuple[bool, int]:
        name, extra = identifier.split(" ")
        exact = any(need.is_exact() for need, _parent in information[identifier])
        return not exact, self.order[name, extra]

    def find_matches(
        self,
        identifier: str,
        requirements: Mapping[str, Iterable[Need]],
        incompatibilities: Mapping[str, Iterable[Choice]],
    ) -> list[Choice]:
        name, extra = identifier.split(" ")
        needs = list(requirements[identifier])
        if name in (INTERPRETER, WELL_FORMED):
            return []
        if name in self.direct:
            found = [self.direct[name]] * all(need.accepts(self.direct[name]) for need in needs)
        else:
            plain = list(requirements.get(f"{name} ", []))
            found = matching(needs + plain, index.releases(name))
        refused = {choice.archive for choice in incompatibilities[identifier]}
        return [Choice(name, extra, archive) for archive in found if archive not in refused]

    def is_satisfied_by(self, requirement: Need, candidate: Choice) -> bool:
        return requirement.accepts(candidate.archive)

    def get_dependencies(self, candidate: Choice) -> list[Need]:
        name, extra, archive = candidate
        metadata = self.metadata_of(archive)
        python = str(metadata.get("Requires-Python", ""))
        if not index.suits_python(python):
            return [Need(INTERPRETER, "", specifiers.SpecifierSet(python))]
        # Older libraries compare an extra's name as it is spelled.
        offered = map(str, metadata.get_all("Provides-Extra", []))
        spellings = [extra, *(one for one in offered if utils.canonicalize_name(one) == extra)]
        texts = [" ".join(str(text).split()) for text in metadata.get_all("Requires-Dist", [])]
        try:
            needs = parse_needs(texts, f"{name} {archive.version}", spellings)
        except Malformed:
            return [Need(WELL_FORMED, "", specifiers.SpecifierSet())]
        for need in needs[:MAX_PROJECTS]:
            if need.name not in self.direct:
                index.ask_for(need.name)
        same = Need(name, "", specifiers.SpecifierSet(f"=={archive.version}"))
        return [same, *needs] if extra else needs


def why_none(need: Need) -> str:
    """What keeps the newest release that would satisfy `need` from being chosen, if anything."""
    archives = index.ask_for(need.name).result()
    if not archives:
        return f"no index has {need.name}"
    if matching([need], index.releases(need.name)):
        return ""
    for archive in filter(need.accepts, archives):
        otherwise = "is yanked" if archive.yanked else "is a pre-release"
        return f"{need.name} {archive.version} {archive.obstacle() or otherwise}"
    return f"the newest is {archives[0].version}"


def explain(causes: Iterable[tuple[Need, Choice | None]], direct: Iterable[str]) -> Failure:
    reasons = []
    for need, parent in causes:
        asker = f"{parent.name} {parent.archive.version}" if parent else "the command"
        if need.name == INTERPRETER:
            reasons.append(f"{asker} needs Python {need.specifier}")
        elif need.name == WELL_FORMED:
            reasons.append(f"{asker} has a malformed requirement")
        else:
            why = "" if need.name in direct else why_none(need)
            reasons.append(f"{asker} needs {need.name}{need.specifier}{why and f' ({why})'}")
    text = "; ".join(list(dict.fromkeys(reasons))[:MAX_REASONS])
    if " Python " in text:
        fix = "Install a Python that fits, from your system or with pyenv or uv."
        return Failure(f"no versions fit Python {PYTHON}: {text}", fix, unfit=True)
    return Failure(f"no versions fit: {text}", "Check the names and versions, and your index.")


def check_python_suits_newest(need: Need) -> None:
    """An old release that happens to accept this Python is seldom what the user wants."""
    wanted = matching([need], index.ask_for(need.name).result())
    usable = matching([need], index.releases(need.name))
    for archive in wanted:
        if usable and archive.version > usable[0].version and " Python " in archive.obstacle():
            raise Failure(f"{need.name} {archive.version} {archive.obstacle()}", unfit=True)


def solve(
    needs: list[Need], metadata_of: Callable[[Archive], Message], direct: list[Archive]
) -> list[Archive]:
    provider = Provider(metadata_of, direct)
    resolver = resolvelib.Resolver(provider, resolvelib.BaseReporter())
    try:
        chosen = resolver.resolve(needs, max_rounds=MAX_ROUNDS).mapping.values()
    except resolvelib.ResolutionImpossible as error:
        raise explain(error.causes, provider.direct) from error
    except resolvelib.ResolutionTooDeep as error:
        fix = "Name the versions of some dependencies with --with."
        raise Failure(f"found no versions that fit in {MAX_ROUNDS} rounds", fix) from error
    return [choice.archive for choice in chosen if not choice.extra]
