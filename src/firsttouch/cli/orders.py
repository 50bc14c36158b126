"""`firsttouch orders`."""

from pathlib import Path
from typing import Annotated, Any

from firsttouch.cli.flags import option
from firsttouch.cli.live_flags import LatestBars, StudyDir, input_files, load_strategy


def orders(
    study_dir: StudyDir,
    bars: LatestBars,
    positions: Annotated[
        Path | None, option("FILE", "What you hold, as your broker exports it. By default the study's.")
    ] = None,
    cash: Annotated[float | None, option("X", "The account's cash; in a margin account, the wallet.")] = None,
    out: Annotated[
        Path | None, option("FILE", "Also write the orders and the holdings' exits, as CSV or Parquet.")
    ] = None,
    **live: Any,
) -> None:
    """Print the orders for the next open. Nothing is placed with a broker."""
    from firsttouch.io.writing import check_table_path, write_table

    if out is not None:
        check_table_path(out, *input_files(study_dir, bars, live), *([positions] if positions else []))
    strategy, keywords = load_strategy(study_dir, live)
    result = strategy.orders(bars, positions=positions, cash=cash, **keywords)
    if out is not None:
        write_table(result.table, out)
    print(result)
