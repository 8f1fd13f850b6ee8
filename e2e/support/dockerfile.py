"""Carries out a Dockerfile without a container engine, as far as it concerns files and commands.

This machine and its Python stand in for the base image. An absolute path that the Dockerfile copies or works in is
moved into a folder, and only what the last stage copied is left there at the end.
"""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from string import Template


@dataclass
class Stage:
    environment: dict[str, str]
    workdir: Path
    user: str = "root"


def build(context, folder):
    """Returns the last stage."""
    steps = _steps((context / "Dockerfile").read_text())
    root, finished = folder / "root", {}
    own_paths = {rest.split()[-1] for word, rest in steps if word in ("COPY", "WORKDIR")}
    absolute = re.compile("|".join(rf"(?<![\w/]){re.escape(path)}\b" for path in own_paths if path.startswith("/")))
    stage = name = None
    for word, written in steps:
        rest = absolute.sub(lambda match: f"{root}{match[0]}", written)
        match word:
            case "FROM":
                if stage:
                    finished[name] = root.rename(folder / name)
                root.mkdir()
                name, stage = rest.partition(" AS ")[2], Stage(_base_environment(folder), root)
            case "WORKDIR":
                stage.workdir = Path(rest)
                stage.workdir.mkdir(parents=True)
            case "COPY" if rest.startswith("--from="):
                flag, source, target = rest.split()
                shutil.copytree(finished[flag.removeprefix("--from=")] / Path(source).relative_to(root), target, True)
            case "COPY":
                _copy(context, *rest.split(), workdir=stage.workdir)
            case "ENV":
                variable, _, value = rest.partition("=")
                stage.environment[variable] = Template(value).substitute(stage.environment)
            case "RUN":
                subprocess.run(rest, shell=True, check=True, cwd=stage.workdir, env=stage.environment)
            case "USER":
                stage.user = rest
            case _:
                assert word in ("ARG", "CMD"), f"{word} cannot be carried out here"
    for earlier in finished.values():
        shutil.rmtree(earlier)
    return stage


def _steps(text):
    lines = [line for line in text.replace("\\\n", "").splitlines() if line and not line.startswith("#")]
    return [tuple(line.split(maxsplit=1)) for line in lines]


def _base_environment(folder):
    """It has `python`, but none of this checkout's commands. The rest is kept for pip's settings."""
    python = folder / "base" / "python"
    python.parent.mkdir(exist_ok=True)
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    return inherited | {"PATH": f"{python.parent}:{os.defpath}"}


def _copy(context, *paths, workdir):
    *sources, target = paths
    patterns = [line for line in (context / ".dockerignore").read_text().splitlines() if line and line[0] != "#"]
    for source in (context / name for name in sources):
        files = [path for path in (source, *source.rglob("*")) if path.is_file()]
        sent = [path for path in files if not _is_ignored(path.relative_to(context).as_posix(), patterns)]
        assert sent, f"{source} is not in the build context"
        for path in sent:
            copy = workdir / target / path.relative_to(source if source.is_dir() else source.parent)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)


def _is_ignored(path, patterns):
    """The last pattern that matches the path, or a folder above it, decides."""
    for pattern in reversed(patterns):
        expression = re.escape(pattern.removeprefix("!")).replace(r"\*\*/", "(.+/)?").replace(r"\*", "[^/]*")
        if re.fullmatch(f"{expression}(/.+)?", path):
            return not pattern.startswith("!")
    return False
