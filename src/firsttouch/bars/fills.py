"""When in its bar a fill came: the values of a trades table's `entry_at` and `exit_at`."""

import polars as pl

FILL_MOMENTS = ("open", "inside", "close")
AT_OPEN, INSIDE, AT_CLOSE = range(3)
NO_FILL = -1
"""The code that stands for null."""
MOMENT_TYPE = pl.Enum(FILL_MOMENTS)
