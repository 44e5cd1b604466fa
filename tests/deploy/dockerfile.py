"""Reads what the Dockerfile says about a stage."""

import json
import shlex
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Stage:
    """`steps` are its (instruction, arguments), those of the stages beneath it first."""

    steps: list = field(default_factory=list)

    def every(self, instruction):
        return [arguments for name, arguments in self.steps if name == instruction]

    def command(self, instruction):
        """The last ENTRYPOINT, CMD or HEALTHCHECK, which must be in exec form."""
        arguments = self.every(instruction)[-1]
        return json.loads(arguments[arguments.index("[") :])

    @property
    def environment(self):
        return dict(pair.split("=", 1) for pair in shlex.split(" ".join(self.every("ENV"))))


def read_stages():
    lines = (ROOT / "Dockerfile").read_text().splitlines(keepends=True)
    text = "".join(line for line in lines if line.strip() and not line.startswith("#"))
    stages = {}
    for line in text.replace("\\\n", "").splitlines():
        instruction, arguments = line.split(maxsplit=1)
        if instruction == "FROM":
            base, name = arguments.split(" AS ")
            stages[name] = stages.get(base, Stage())
        else:
            stages[name] = Stage([*stages[name].steps, (instruction, arguments)])
    return stages
