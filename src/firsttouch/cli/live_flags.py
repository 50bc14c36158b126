"""The arguments that `orders`, `score` and `monitor` share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from firsttouch.live import Strategy

StudyDir = Annotated[Path, typer.Argument(help="The folder of a study, or of a saved strategy.")]
LatestBars = Annotated[
    list[str], typer.Argument(help="The latest prices. They must overlap those seen before.")
]

_TABLES = ("signals", "fundamentals", "universe", "ledger", "funding", "instruments", "benchmark")
_RESULTS = (
    "summary.csv",
    "decisions.parquet",
    "equity.parquet",
    "orders.parquet",
    "importance.parquet",
    "report.html",
)


def _option(description: str, metavar: str, panel: str) -> Any:
    return typer.Option(help=description, metavar=metavar, rich_help_panel=panel)


def _name(description: str) -> Any:
    return _option(description, "NAME", "Which strategy")


def _table(description: str) -> Any:
    return _option(description, "FILE", "Newer rows of the study's tables")


@dataclass(frozen=True)
class Live:
    primary: Annotated[str | None, _name("Which primary; your own as file.py:name.")] = None
    refit: Annotated[str | None, _name("none, monthly, weekly or daily.")] = None
    model: Annotated[str | None, _name("The study's own model, as file.py:name.")] = None
    signals: Annotated[str | None, _table("The latest signals, if the study had a table of them.")] = None
    features: Annotated[
        list[str] | None, _table("The latest features, or the study's functions as file.py:name.")
    ] = None
    fundamentals: Annotated[str | None, _table("The latest fundamentals.")] = None
    universe: Annotated[str | None, _table("The latest universe.")] = None
    ledger: Annotated[str | None, _table("Newer trades to learn from; for monitor, your real ones.")] = None
    funding: Annotated[str | None, _table("The latest funding rates.")] = None
    instruments: Annotated[str | None, _table("The instruments of new symbols.")] = None
    benchmark: Annotated[str | None, _table("The benchmark's latest prices, if the features read them.")] = (
        None
    )
    session: Annotated[
        str | None, _option("The trading hours, such as 09:30-16:00 or XNYS.", "HOURS", "Today's bar")
    ] = None
    timezone: Annotated[
        str | None, _option("Their zone, such as America/New_York.", "ZONE", "Today's bar")
    ] = None
    finished: Annotated[
        bool, typer.Option("--finished", help="The newest bar has closed.", rich_help_panel="Today's bar")
    ] = False

    def load(self, folder: Path) -> "Strategy":
        from firsttouch.live import Strategy

        functions = [one for one in self.features or () if one not in self._feature_files]
        return Strategy.load(folder, self.primary, self.refit, features=functions, model=self.model)

    @property
    def keywords(self) -> Any:
        """What goes with the bars."""
        given = {name: getattr(self, name) for name in (*_TABLES, "session", "timezone", "finished")}
        return given | {"features": self._feature_files or None}

    def inputs(self, folder: Path, bars: list[str]) -> list[Any]:
        """The files that the command must not write over."""
        from firsttouch.io.sources import find_files

        tables = [path for name in _TABLES if (path := getattr(self, name))]
        results = [*(path for name in _RESULTS if (path := folder / name).exists()), *folder.glob("inputs/*")]
        return [*(find_files(bars)[0] if bars else ()), *self._feature_files, *tables, *results]

    @property
    def _feature_files(self) -> tuple[str, ...]:
        from firsttouch.research.code import names_code

        return tuple(one for one in self.features or () if not names_code(one))


def with_live_flags(command: Callable[..., None]) -> Callable[..., None]:
    """A command whose parameter `live` has become a flag for each field of `Live`."""

    @wraps(command)
    def run(**given: Any) -> None:
        live = Live(**{field.name: given.pop(field.name) for field in fields(Live)})
        command(**given, live=live)

    own = [one for one in inspect.signature(command).parameters.values() if one.name != "live"]
    flags = [one.replace(kind=one.KEYWORD_ONLY) for one in inspect.signature(Live).parameters.values()]
    vars(run)["__signature__"] = inspect.Signature([*own, *flags])
    run.__annotations__ = {one.name: one.annotation for one in (*own, *flags)}
    return run
