"""The `hgm` command. Its modules import the library only when a command runs, which keeps `--help` quick."""

from hgm.cli.program import main

__all__ = ["main"]
