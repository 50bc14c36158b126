"""The list of commands, and how their failures reach the user."""

import atexit
import gc
import importlib
import inspect
import sys

import typer

from firsttouch.cli.setting_flags import with_setting_flags
from firsttouch.errors import FirstTouchError

# Each is a function of that name, in the module of that name.
COMMANDS = ("study", "orders", "score", "monitor", "sweep", "audit", "label", "check", "resample", "download")


def build_app(asked: str | None) -> typer.Typer:
    """The application with the one command that was asked for, or else with the names of all."""
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

    @app.callback()
    def firsttouch() -> None:
        """Find out whether a machine-learning filter makes your trading rule better."""

    for name in [asked] if asked in COMMANDS else COMMANDS:
        command = getattr(importlib.import_module(f"firsttouch.cli.{name}"), name)
        if name != asked:
            app.command(name, help=inspect.getdoc(command))(lambda: None)
        elif "settings" in inspect.signature(command).parameters:
            app.command(name)(with_setting_flags(command))
        else:
            app.command(name)(command)
    return app


def main(arguments: list[str] | None = None) -> None:
    """Run the command line. A fault in the input ends in one message and exit code 1."""
    if arguments is None:
        arguments = sys.argv[1:]
        # Numba and scikit-learn make many lasting objects, and walking them slows a small study by a tenth.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    try:
        build_app(arguments[0] if arguments else None)(arguments, prog_name="firsttouch")
    except (FirstTouchError, OSError, MemoryError) as error:
        print(f"Error: {_in_words(error)}", file=sys.stderr)
        sys.exit(1)


def _in_words(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer symbols or a shorter period."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error)
