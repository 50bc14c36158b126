"""Dropping the rows that hold no data (blanks, units, notes, totals), and refusing broken ones."""

import polars as pl

from firsttouch.bars.names import ACTIONS, plain_name
from firsttouch.errors import DataError
from firsttouch.io.dates import TIME_START
from firsttouch.io.sheet import Sheet, as_text, first_true

_TOTAL = r"(?i)^\W*((grand |account |sub-?)?total(s|es)?|summe|gesamt|somme)\b"
_SUMMARY = (
    rf"{_TOTAL}|(?i)^\W*(sum|average|avg|mean|median|min|max|(high|low)est|count|rows|records|durchschnitt"
    r"|promedio|moyenne)\b|^\s*#[ #]|^\s*\d+ (rows|records)"
)
_NUMBER = r"^\W*\d[\d\W]*[KMB]?$"


def data_rows(sheet: Sheet, key: int, *, timed: bool, whole_rows: bool) -> Sheet:
    """The sheet without its remarks. Every row of data has a `key`: its time if `timed`, or else any value.

    With `whole_rows`, a row that lacks fields is an error; without, only one that ends a cut-off file is.
    """
    column = sheet.cells[key]
    if column.dtype != pl.String:
        doubtful = column.is_null()
    elif timed:
        doubtful = ~column.str.contains(TIME_START).fill_null(False)
    else:
        doubtful = column.str.contains(rf"{_TOTAL}|^\W*$|^\s*(#|```)").fill_null(True)
    if doubtful.any():
        remark = _is_remark(sheet.filter(doubtful), key, timed)
        sheet = sheet.filter((~doubtful).scatter(doubtful.arg_true(), ~remark))
    # A list of positions or of actions may well be empty.
    if not len(sheet) and (whole_rows or (timed and set(ACTIONS).isdisjoint(map(plain_name, sheet.headers)))):
        raise DataError(f"{sheet.name} has a header but no rows of data. Export or download it again.")
    if len(sheet) and "fields" in sheet.rows.columns:
        _check_fields(sheet, whole_rows)
    return sheet


def _is_remark(doubtful: Sheet, key: int, timed: bool) -> pl.Series:
    text = pl.DataFrame({str(at): as_text(cells) for at, cells in enumerate(doubtful.cells)})
    has_number = pl.any_horizontal(pl.all().str.contains(_NUMBER).fill_null(False))
    own, first = pl.col(str(key)).replace("", None), pl.coalesce(pl.all().replace("", None))
    # In another column than the time, MAX or SUM is a ticker.
    like_ticker = own.is_null() & first.str.contains("^[A-Z]{1,4}$")
    is_summary = (
        pl.coalesce(own, first).str.contains(_SUMMARY if timed else _TOTAL) & ~like_ticker
    ).fill_null(False)
    return text.select(is_summary | ~has_number).to_series()


def _check_fields(sheet: Sheet, whole_rows: bool) -> None:
    fields, width = sheet.rows["fields"], len(sheet.headers)
    if (row := first_true(sheet.rows["filled"] > width)) is not None:
        raise DataError(
            f"{sheet.where(row)} has {fields[row]} fields, but the table has {width} columns. "
            f"Put quotes around any value that holds a {sheet.separator!r}."
        )
    if (fields >= width).all():
        return
    short = fields < min(width, fields.head(len(fields) - 1).mode().max() or width)
    if short[-1] and sheet.rows["line"][-1] == sheet.unended_line and (whole_rows or short.sum() == 1):
        raise DataError(
            f"{sheet.where(-1)} ends after {fields[-1]} of {width} fields, so the file looks cut off. "
            "Download it again, or delete that line."
        )
    if whole_rows and (row := first_true(short & (sheet.rows["filled"] > 1))) is not None:
        raise DataError(
            f"{sheet.where(row)} has only {fields[row]} of {width} fields, so it looks cut off. "
            "Correct or delete that line."
        )
