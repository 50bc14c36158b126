"""What may come with new bars."""

import os
from collections.abc import Sequence
from typing import TypeAlias, TypedDict

from firsttouch.bars.types import BarsLike, TableLike

Paths: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


class WithBars(TypedDict, total=False):
    """Newer rows of the strategy's tables, and what tells whether the newest bar has closed."""

    signals: TableLike | Paths | None
    features: TableLike | Paths | Sequence[TableLike] | None
    fundamentals: TableLike | Paths | None
    universe: TableLike | Paths | None
    ledger: TableLike | Paths | None
    funding: TableLike | Paths | None
    instruments: TableLike | Paths | None
    benchmark: BarsLike | Paths | None
    detail: BarsLike | Paths | None
    session: str | None
    timezone: str | None
    finished: bool
