"""Writing tables and folders so that a failure leaves what was there whole."""

import errno
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import polars.selectors as cs

from firsttouch.errors import SettingError

# A spreadsheet runs a cell that starts with one of these. A leading apostrophe keeps it text.
_FORMULA = r"'*[=+\-@\t\r]"


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A draft to write, which takes the place of `path` in one step if the block succeeds."""
    target = Path(path).expanduser()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".firsttouch-") as folder:
            draft = Path(folder, target.name)
            yield draft
            draft.replace(target)
    except (OSError, pl.exceptions.ComputeError) as error:
        # Polars tells of a full disk in its own words, and under Parquet as an error of its own.
        message = re.search(r"\(os error (\d+)\)", str(error))
        number = int(message[1]) if message else getattr(error, "errno", None)
        if not message and number not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise OSError(number, f"{path} was not written: {os.strerror(number or 0)}") from None


def check_table_path(path: str | os.PathLike[str], *inputs: str | os.PathLike[str]) -> None:
    """Refuse, before any work, a path that `write_table` cannot write or that is one of the inputs."""
    target = Path(path).expanduser()
    if target.suffix.lower() not in (".csv", ".parquet"):
        raise SettingError(f"{path} cannot be written: give a name that ends in .csv or .parquet.")
    if any(target.resolve() == Path(source).expanduser().resolve() for source in inputs):
        raise SettingError(f"{path} is also an input, and would be lost. Write to another file.")


def write_table(table: pl.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write CSV or Parquet, by the path's ending."""
    check_table_path(path)
    with replacing(path) as draft:
        if draft.suffix.lower() == ".parquet":
            table.write_parquet(draft)
        else:
            guarded(table).write_csv(draft)


def unguarded(cell: str) -> str:
    """A CSV file's cell without the apostrophe that `write_table` puts before a formula."""
    return re.sub(f"^'(?={_FORMULA})", "", cell)


def guarded(table: pl.DataFrame) -> pl.DataFrame:
    """A table whose text a spreadsheet does not run. CSV has no lists, so a trade's fills become JSON."""
    as_json = cs.list().list.eval(pl.element().struct.json_encode()).list.join(",")
    table, formula = table.with_columns(("[" + as_json + "]").name.keep()), f"^({_FORMULA})"
    text = cs.string(include_categorical=True) | cs.by_dtype(pl.Enum)
    table = table.with_columns(text.cast(pl.String).str.replace(formula, "'$1"))
    table.columns = pl.Series(table.columns, dtype=pl.String).str.replace(formula, "'$1").to_list()
    return table
