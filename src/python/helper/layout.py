"""Makes unpacked wheels into a virtual environment. It moves and compiles files, and runs none."""

from __future__ import annotations

import configparser
import contextlib
import os
import py_compile
import re
import warnings
from pathlib import Path

from job import JOB, SERIES, WORK, Failure, read_plain

SITE = f"lib/python{SERIES}/site-packages"
SHEBANG = f"#!{JOB['guest_path']}/bin/python"
COMMAND = re.compile(r"\w[\w.+-]{0,127}", re.ASCII)
TARGET = re.compile(r"([\w.]+)\s*:\s*(\w+)([\w.]*)\s*(\[.*\])?")
MAX_COMPILED_BYTES = 4 << 20


def files_in(folder: Path) -> list[Path]:
    found = []
    for parent, folders, files in os.walk(folder):
        if any(os.path.islink(os.path.join(parent, name)) for name in folders + files):
            raise Failure("a wheel holds a symbolic link, which wheels may not")
        found += [Path(parent, name) for name in files]
    return sorted(found)


def write_script(path: Path, content: bytes) -> None:
    path.write_bytes(content)
    path.chmod(0o755)


def destination(name: str, path: Path) -> Path:
    top, *rest = path.parts
    if not top.endswith(".data") or len(rest) < 2:
        return SITE / path
    headers = f"include/site/python{SERIES}/{name}"
    folders = {"purelib": SITE, "platlib": SITE, "scripts": "bin", "data": "", "headers": headers}
    if rest[0] not in folders or rest[1] == WORK.name:
        raise Failure(f"the wheel of {name} has a file with no place to go: {path}")
    return Path(folders[rest[0]], *rest[1:])


def add_entry_points(name: str, info: Path, prefix: Path) -> list[str]:
    parser = configparser.ConfigParser(delimiters="=", interpolation=None, strict=False)
    setattr(parser, "optionxform", str)
    if (info / "entry_points.txt").exists():
        parser.read_string(read_plain(info / "entry_points.txt"))
    commands = []
    for section in filter(parser.has_section, ("gui_scripts", "console_scripts")):
        for command, target in parser.items(section):
            found = TARGET.fullmatch(target)
            if not found or not COMMAND.fullmatch(command):
                raise Failure(f"the wheel of {name} has a malformed command: {command} = {target}")
            module, top, rest = found.group(1, 2, 3)
            lines = [SHEBANG, "import sys", f"from {module} import {top}"]
            lines += ['if __name__ == "__main__":', f"    sys.exit({top}{rest}())", ""]
            write_script(prefix / "bin" / command, "\n".join(lines).encode())
            commands.append(command)
    return commands


def add_wheel(name: str, folder: Path, prefix: Path) -> list[str]:
    """Returns the commands that it has."""
    infos = [path.name for path in folder.glob("*.dist-info")]
    if len(infos) != 1:
        raise Failure(f"the wheel of {name} does not have exactly one .dist-info folder")
    commands = []
    for path in files_in(folder):
        target = prefix / destination(name, path.relative_to(folder))
        target.parent.mkdir(parents=True, exist_ok=True)
        os.replace(path, target)
        if target.parent == prefix / "bin":
            with target.open("rb") as script:
                if script.readline(4096).startswith(b"#!python"):
                    write_script(target, f"{SHEBANG}\n".encode() + script.read())
            target.chmod(0o755)
            commands.append(target.name)
    (prefix / SITE / infos[0] / "INSTALLER").write_bytes(b"fourwalls\n")
    return commands + add_entry_points(name, prefix / SITE / infos[0], prefix)


def lay_out(wheels: dict[str, Path], prefix: Path) -> None:
    """Later wheels win over earlier ones. The file "commands" lists those of the last."""
    for folder in ("bin", SITE):
        (prefix / folder).mkdir(parents=True)
    commands: list[str] = []
    for name, wheel in wheels.items():
        commands = add_wheel(name, wheel, prefix)
    (prefix / "commands").write_bytes(" ".join(sorted(set(commands))).encode())
    # Without a "home", Python follows the link. So the tree is the same on every host.
    (prefix / "pyvenv.cfg").write_bytes(b"include-system-site-packages = false\n")
    for command in ("python", "python3", f"python{SERIES}"):
        (prefix / "bin" / command).unlink(missing_ok=True)
        (prefix / "bin" / command).symlink_to(JOB["guest_python"])


def compile_all(prefix: Path) -> None:
    """Or the guest would, many times slower. No file's time is in the result."""
    warnings.simplefilter("ignore")
    for path in files_in(prefix / SITE):
        if path.suffix == ".py" and path.stat().st_size <= MAX_COMPILED_BYTES:
            with contextlib.suppress(py_compile.PyCompileError, OSError):
                py_compile.compile(
                    str(path),
                    dfile=f"{JOB['guest_path']}/{path.relative_to(prefix)}",
                    doraise=True,
                    invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH,
                )
