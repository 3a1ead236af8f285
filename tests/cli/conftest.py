import io
import json
import shlex
import sys
from dataclasses import dataclass

import pytest

from hgm.cli.program import run
from tests.truth import DATA


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def shell(capsys, monkeypatch):
    """Run a line of `hgm` commands, joined by pipes, from the root of the project."""
    monkeypatch.chdir(DATA.parent)

    def run_line(line, stdin=""):
        for command in line.split(" | "):
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
            outcome = Outcome(run(shlex.split(command)[1:]), *capsys.readouterr())
            stdin = outcome.out
        return outcome

    return run_line
