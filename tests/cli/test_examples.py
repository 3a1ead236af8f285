"""Every command shown in the README, in docs/ or in --help runs, and prints what is shown."""

import doctest
import re

import pytest

from hgm.cli.program import program
from tests.truth import DATA

PAGES = [DATA.parent / "README.md", *sorted(DATA.parent.glob("docs/*.md"))]
SHOWN = [
    pytest.param(line, printed, id=f"{page.name}: {line}")
    for page in PAGES
    for block in re.findall(r"```console\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    for line, printed in re.findall(r"^\$ (hgm .*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE)
]


@pytest.mark.parametrize(("line", "printed"), SHOWN)
def test_pages(shell, line, printed):
    outcome = shell(line)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.OutputChecker().check_output(printed, outcome.out + outcome.err, flags), outcome.out + outcome.err


@pytest.mark.parametrize("command", ["", *program.commands])
def test_help(shell, command):
    examples = re.findall(r"^ {4}(hgm .*)", shell(f"hgm {command} --help").out.partition("Examples:")[2], re.MULTILINE)
    assert examples
    for line in examples:
        outcome = shell(line)
        assert (outcome.status, outcome.err) == (0, ""), line
