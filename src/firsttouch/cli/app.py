"""The list of commands, and how their failures reach the user."""

import importlib
import sys

import typer

from firsttouch.errors import FirstTouchError

# Each is a function of that name, in the module of that name.
COMMANDS = ("study", "orders", "sweep", "audit", "label", "check", "resample", "download")


def build_app(commands: tuple[str, ...] = COMMANDS) -> typer.Typer:
    """The Typer application."""
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

    @app.callback()
    def firsttouch() -> None:
        """Find out whether a machine-learning filter makes your trading rule better."""

    for name in commands:
        app.command(name)(getattr(importlib.import_module(f"firsttouch.cli.{name}"), name))
    return app


def main(arguments: list[str] | None = None) -> None:
    """Run the command line. A fault in the input ends in one message and exit code 1."""
    arguments = sys.argv[1:] if arguments is None else arguments
    asked = tuple(name for name in COMMANDS if arguments[:1] == [name])
    try:
        build_app(asked or COMMANDS)(arguments, prog_name="firsttouch")
    except (FirstTouchError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
