"""`firsttouch label`: triple-barrier labels for a price file."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from firsttouch.cli.reading_flags import Adjust, Columns, Dayfirst, Decimal, Timezone, parse_columns
from firsttouch.errors import DataError, SettingError, check_choice, counted, some

if TYPE_CHECKING:
    import polars as pl

    from firsttouch.bars import Bars


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def label(
    bars: Annotated[list[str], typer.Argument(help="Price files, folders or globs.", show_default=False)],
    profit: Annotated[
        str | None, _option("WIDTH", "Take the profit this far from the entry: 2% or 0.02.")
    ] = None,
    stop: Annotated[str | None, _option("WIDTH", "Take the loss this far from the entry.")] = None,
    horizon: Annotated[
        str | None, _option("BARS", "Leave after this many bars, a duration, or the session: 5, 4h, session.")
    ] = None,
    trail: Annotated[str | None, _option("WIDTH", "Leave this far from the best price so far.")] = None,
    events: Annotated[
        Path | None, _option("FILE", "Events: time, symbol, side. Default: every bar, long.")
    ] = None,
    entry: Annotated[str | None, _option("close|next", "Default: next where there are opens.")] = None,
    unit: Annotated[
        str, _option("UNIT", "The unit of the widths: return, price, atr or volatility.")
    ] = "return",
    unit_period: Annotated[
        int | None, _option("BARS", "The bars over which atr or volatility is measured.")
    ] = None,
    ties: Annotated[str, _option("path|stop", "Which barrier wins when one bar holds both.")] = "path",
    detail: Annotated[
        Path | None, _option("FILE", "Finer bars, which show what came first in such a bar.")
    ] = None,
    session: Annotated[str | None, _option("HOURS", "The trading hours, such as 09:30-16:00.")] = None,
    session_trades: Annotated[
        int | None, _option("COUNT", "The most trades of a symbol in a session.")
    ] = None,
    expiry: Annotated[str, _option("zero|sign", "The label of a trade that runs out of time.")] = "zero",
    out: Annotated[Path | None, _option("FILE", "Write the trades to this .csv or .parquet file.")] = None,
    adjust: Adjust = True,
    columns: Columns = None,
    dayfirst: Dayfirst = None,
    decimal: Decimal = None,
    timezone: Timezone = None,
) -> None:
    """Label bars by the barrier that each trade touches first."""
    from firsttouch.bars.opens import notes_on_opens
    from firsttouch.io import load_bars, read_table
    from firsttouch.io.sources import find_files
    from firsttouch.io.writing import check_table_path, write_table
    from firsttouch.labels import triple_barrier
    from firsttouch.labels.widths import IN_PRICE, UNITS

    if all(one is None for one in (profit, stop, horizon, trail, events)):
        raise SettingError("Give at least one barrier, as in --profit 2% --stop 1% --horizon 5.")
    check_choice("--unit", unit, UNITS)
    if out is not None:
        check_table_path(
            out, *(file for source in (bars, events, detail) if source for file in find_files(source)[0])
        )
    settings: dict[str, Any] = {"horizon": horizon, "entry": entry, "unit": unit, "unit_period": unit_period}
    settings |= {"ties": ties, "session": session, "session_trades": session_trades, "expiry": expiry}
    for name, text in (("profit", profit), ("stop", stop), ("trail", trail)):
        settings[name] = _width(name, text, unit)
    reading: dict[str, Any] = {"dayfirst": dayfirst, "decimal": decimal, "timezone": timezone}
    reading["columns"] = parse_columns(columns)
    positive = unit not in IN_PRICE and "Barriers given as returns need positive prices; pass --unit price."

    def load(source: Any) -> "Bars":
        loaded = load_bars(source, adjust=adjust, positive=positive, **reading)
        for note in loaded.notes:
            print(note, file=sys.stderr)
        return loaded.panel

    panel, table = load(bars), read_table(events, **reading) if events else None
    if table is not None and panel.symbols is None and "symbol" in table.columns:
        table = _events_of(find_files(bars)[0][0], table)
    trades = triple_barrier(panel, table, detail=load(detail) if detail else None, **settings)
    for note in [] if entry == "close" else notes_on_opens(panel):
        print(note, file=sys.stderr)
    if out is not None:
        write_table(trades, out)
    _print_counts(trades, unit)
    print(f"Wrote {len(trades):,} trades to {out}." if out else "Add --out FILE to save the trades.")


def _events_of(file: Path, events: "pl.DataFrame") -> "pl.DataFrame":
    """The events of the symbol that a file with no symbol column is named after."""
    symbols = events["symbol"].cast(str).fill_null("")
    own = [symbol for symbol in symbols.unique() if _is_named_after(file, symbol)]
    if not own:
        raise DataError(
            f"The events are for {some(symbols.unique(maintain_order=True))}, but the bars are from {file.name}. "
            "If they do belong together, name that file after its symbol, or drop the events' symbol column."
        )
    symbol = max(own, key=len)
    if others := int((symbols != symbol).sum()):
        print(f"Left out {counted(others, 'event')} of other symbols than {symbol}.", file=sys.stderr)
    return events.filter(symbols == symbol)


def _is_named_after(file: Path, symbol: str) -> bool:
    """AAPL.csv, aapl.us.txt and AAPL_daily.csv are AAPL's, but BRK-B.csv is not BRK's."""
    words, wanted = (re.findall(r"[^\W_]+", text.lower()) for text in (file.stem, symbol))
    first, rest = words[: len(wanted)], words[len(wanted) :]
    return bool(wanted) and first == wanted and not (rest and len(rest[0]) == 1 and rest[0].isalpha())


def _width(name: str, text: str | None, unit: str) -> float | None:
    if text is None:
        return None
    percent = text.strip().endswith("%")
    try:
        width = float(text.strip().removesuffix("%"))
    except ValueError:
        raise SettingError(f"--{name} is {text!r}. Write it like 2% or 0.02.") from None
    if percent and unit != "return":
        raise SettingError(
            f"--{name} is {text}, but a percentage does not go with --unit {unit}. Drop one of them."
        )
    if not percent and unit == "return" and 1 <= width < float("inf"):
        raise SettingError(
            f"--{name} {text} would be {width:.0%}. Write {text}% or {width:.0%}, or add --unit price."
        )
    return width / 100 if percent else width


def _print_counts(trades: Any, unit: str) -> None:
    import polars as pl

    counts = trades.group_by("barrier").agg(pl.len(), pl.col("realized_return").mean()).sort("barrier")
    print(f"{'barrier':<9}{'trades':>12}{'share':>8}{'mean return':>13}")
    for barrier, count, mean in counts.iter_rows():
        shown = "" if mean is None else format(mean, "+.4g" if unit == "price" else "+.3%")
        print(f"{barrier:<9}{count:>12,}{count / len(trades):>8.1%}{shown:>13}".rstrip())
    if ambiguous := trades["ambiguous"].sum():
        print(
            f"{counted(ambiguous, 'trade')} touched both barriers in one bar. "
            "Pass --detail with finer bars to see which came first."
        )
