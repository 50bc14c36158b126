"""`firsttouch orders`."""

from pathlib import Path
from typing import Annotated, Any

import typer


def _file(description: str) -> Any:
    return typer.Option(help=description, metavar="FILE")


def orders(
    study_dir: Annotated[Path, typer.Argument(help="The folder of a study, or of a saved strategy.")],
    bars: Annotated[list[str], typer.Argument(help="The latest prices. They must overlap the study's.")],
    primary: Annotated[
        str | None, typer.Option(help="Which primary; your own as file.py:name.", metavar="NAME")
    ] = None,
    refit: Annotated[str | None, typer.Option(help="none, monthly, weekly or daily.", metavar="NAME")] = None,
    positions: Annotated[
        Path | None,
        _file("symbol, quantity and, for barriers, entry_time and entry_price. By default the study's."),
    ] = None,
    cash: Annotated[float | None, typer.Option(help="The account's cash.", metavar="X")] = None,
    out: Annotated[Path | None, _file("Also write the orders here, as CSV or Parquet.")] = None,
    signals: Annotated[str | None, _file("The latest signals, if the study had a table of them.")] = None,
    features: Annotated[
        list[str] | None, _file("The latest features, or the study's functions as file.py:name.")
    ] = None,
    fundamentals: Annotated[str | None, _file("The latest fundamentals.")] = None,
    universe: Annotated[str | None, _file("The latest universe.")] = None,
    model: Annotated[
        str | None, typer.Option(help="The study's own model, as file.py:name.", metavar="NAME")
    ] = None,
) -> None:
    """Print the orders for the next open. Nothing is placed with a broker."""
    from firsttouch.io.sources import find_files
    from firsttouch.io.writing import check_table_path, write_table
    from firsttouch.live import Strategy
    from firsttouch.report.order_sheet import order_sheet
    from firsttouch.research.code import names_code

    function = [one for one in features or () if names_code(one)]
    files = tuple(one for one in features or () if not names_code(one))
    given = {
        "signals": signals,
        "features": files or None,
        "fundamentals": fundamentals,
        "universe": universe,
    }
    tables = {name: path for name, path in given.items() if path is not None}
    if out is not None:
        own = [
            path
            for path in study_dir.glob("*")
            if path.stem in ("summary", "decisions", "equity") or path.name == "orders.parquet"
        ]
        check_table_path(
            out,
            *find_files(bars)[0],
            *files,
            *filter(None, (signals, fundamentals, universe)),
            *([positions] if positions else []),
            *own,
        )
    strategy = Strategy.load(study_dir, primary, refit, features=function, model=model)
    result = strategy.orders(bars, positions=positions, cash=cash, **tables)
    if out is not None:
        write_table(result.orders, out)
    print(order_sheet(result, strategy.settings.entry))
