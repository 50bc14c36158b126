"""`firsttouch label`: triple-barrier labels for a price file."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from firsttouch.cli.reading_flags import Adjust, Columns, Dayfirst, Decimal, Timezone, parse_columns
from firsttouch.errors import SettingError


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def label(
    bars: Annotated[list[str], typer.Argument(help="Price files, folders or globs.", show_default=False)],
    profit: Annotated[
        str | None, _option("WIDTH", "Take the profit this far from the entry: 2% or 0.02.")
    ] = None,
    stop: Annotated[str | None, _option("WIDTH", "Take the loss this far from the entry.")] = None,
    horizon: Annotated[
        str | None, _option("BARS", "Leave after this many bars, or a duration: 5, 4h.")
    ] = None,
    trail: Annotated[str | None, _option("WIDTH", "Leave this far from the best price so far.")] = None,
    events: Annotated[
        Path | None, _option("FILE", "Events: time, symbol, side. Default: every bar, long.")
    ] = None,
    entry: Annotated[str | None, _option("close|next", "Default: next where there are opens.")] = None,
    unit: Annotated[str, _option("return|price", "The unit of the widths.")] = "return",
    expiry: Annotated[str, _option("zero|sign", "The label of a trade that runs out of time.")] = "zero",
    out: Annotated[Path | None, _option("FILE", "Write the trades to this .csv or .parquet file.")] = None,
    adjust: Adjust = True,
    columns: Columns = None,
    dayfirst: Dayfirst = None,
    decimal: Decimal = None,
    timezone: Timezone = None,
) -> None:
    """Label bars by the barrier that each trade touches first."""
    from firsttouch.io import load_bars, read_table
    from firsttouch.io.sources import find_files
    from firsttouch.io.writing import check_table_path, write_table
    from firsttouch.labels import triple_barrier

    if all(one is None for one in (profit, stop, horizon, trail, events)):
        raise SettingError("Give at least one barrier, as in --profit 2% --stop 1% --horizon 5.")
    if out is not None:
        check_table_path(out, *find_files(bars)[0], *(find_files(events)[0] if events else []))
    settings: dict[str, Any] = {"horizon": horizon, "entry": entry, "unit": unit, "expiry": expiry}
    for name, text in (("profit", profit), ("stop", stop), ("trail", trail)):
        settings[name] = _width(name, text, unit)
    reading: dict[str, Any] = {"dayfirst": dayfirst, "decimal": decimal, "timezone": timezone}
    reading["columns"] = parse_columns(columns)
    positive = unit != "price" and "Barriers given as returns need positive prices; pass --unit price."
    loaded = load_bars(bars, adjust=adjust, positive=positive, **reading)
    for note in loaded.notes:
        print(note, file=sys.stderr)
    trades = triple_barrier(loaded.panel, read_table(events, **reading) if events else None, **settings)
    if out is not None:
        write_table(trades, out)
    _print_counts(trades, unit)
    print(f"Wrote {len(trades):,} trades to {out}." if out else "Add --out FILE to save the trades.")


def _width(name: str, text: str | None, unit: str) -> float | None:
    if text is None:
        return None
    percent = text.strip().endswith("%")
    try:
        width = float(text.strip().removesuffix("%"))
    except ValueError:
        raise SettingError(f"--{name} is {text!r}. Write it like 2% or 0.02.") from None
    if percent and unit == "price":
        raise SettingError(
            f"--{name} is {text}, but --unit price takes distances in price. Drop one of them."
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
        print(f"{ambiguous:,} touched both barriers in one bar, and count as stopped.")
