"""The command. Its modules import the library inside their functions, so that `--help` is instant."""

from firsttouch.cli.app import main

__all__ = ["main"]
