"""A flag for every setting, made from the settings model so that the names cannot drift apart."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, get_args

import typer

_REPEATED = ("primary", "refit", "sector", "columns", "features")
_METAVARS = {"start": "DATE", "end": "DATE", "primary_trained_until": "DATE"}


def with_setting_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's `**settings` with one option a setting. One that is not given arrives as None."""
    from firsttouch.research.settings.model import HOLDS, STEP_OF, Settings, default_text

    signature = inspect.signature(command)
    own = [parameter for parameter in signature.parameters.values() if parameter.name != "settings"]
    flags = []
    for name, field in Settings.model_fields.items():
        if name in signature.parameters:
            continue
        flag, is_switch = name.replace("_", "-"), bool in (field.annotation, *get_args(field.annotation))
        default = "" if field.default in (None, (), False) else f" Default: {default_text(name)}."
        option = typer.Option(
            f"--{flag}/--no-{flag}" if is_switch else f"--{flag}",
            help=f"{field.description}{default}",
            rich_help_panel=STEP_OF[name],
            metavar=None if is_switch else "FILE" if name in HOLDS else _METAVARS.get(name, "X"),
            show_default=False,
        )
        kind: Any = bool if is_switch else list[str] if name in _REPEATED else str
        flags.append(
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
            )
        )

    def run(**arguments: Any) -> None:
        given = {
            name: value
            for name, value in arguments.items()
            if value is not None or name in signature.parameters
        }
        command(**given)

    run.__doc__ = command.__doc__
    run.__signature__ = signature.replace(parameters=[*own, *flags])  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *flags)}
    return run
