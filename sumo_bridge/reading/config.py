"""Finds the files and times that a `.sumocfg` names, and reads those files' elements."""

import gzip
import math
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import sumolib

from unbunch.errors import SumoError


@dataclass(frozen=True)
class Config:
    net: Path
    inputs: tuple[Path, ...]
    """The additional files and then the route files, as SUMO loads them."""
    begin_s: float
    end_s: float
    """Infinite if it names none."""


def read_config(path: Path) -> Config:
    """SUMO itself checks the file, and spells out its synonyms and relative paths."""
    if not path.is_file():
        raise SumoError(f"{path} is not a file")
    with TemporaryDirectory() as folder:
        plain = Path(folder, "plain.sumocfg")
        command = [sumolib.checkBinary("sumo"), "-c", path.absolute(), "-C", plain]
        done = subprocess.run(command, capture_output=True, errors="replace", check=False)
        if done.returncode or not plain.exists():
            raise SumoError(f"SUMO cannot read {path}: {' '.join(done.stderr.split())}")
        options = {each.tag: each.get("value", "") for each in ElementTree.parse(plain).iter()}

        def files(option: str) -> list[Path]:
            names = filter(None, options.get(option, "").split(","))
            return [Path(folder, unquote(name.strip())).resolve() for name in names]

        nets, inputs = files("net-file"), files("additional-files") + files("route-files")
    if len(nets) != 1:
        raise SumoError(f"{path} must name one net-file")
    for file in (*nets, *inputs):
        if not file.is_file():
            raise SumoError(f"{path} names {file}, which is not a file")
    end_s = seconds(options.get("end", "-1"))
    begin_s = seconds(options.get("begin", "0"))
    return Config(nets[0], tuple(inputs), begin_s, end_s if end_s >= 0 else math.inf)


def top_elements(path: Path) -> Iterator[Element]:
    """The root's children, one at a time, since route files can be large."""
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            depth = 0
            for event, element in ElementTree.iterparse(file, ("start", "end")):
                depth += 1 if event == "start" else -1
                if event == "start" and depth == 1:
                    root = element
                elif event == "end" and depth == 1:
                    yield element
                    root.clear()
    except (OSError, EOFError, ElementTree.ParseError) as error:
        raise SumoError(f"cannot read {path}: {error}") from error


def seconds(text: str) -> float:
    """A SUMO time: seconds, or [D:]H:M:S."""
    try:
        time_s = float(sumolib.miscutils.parseTime(text))
    except (TypeError, ValueError):
        time_s = math.nan
    if not math.isfinite(time_s):
        raise SumoError(f"{text!r} is not a time")
    return time_s
