"""Times written as numbers: 20240131, epochs from seconds to nanoseconds, and spreadsheet serials."""

import polars as pl

_PACKED = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_SERIALS = (20_000, 60_000)  # 1954 to 2064
_SERIAL_OF_1970 = 25_569
_YEARS_1990_TO_2100 = (631_152_000, 4_102_444_800)


def times_from_numbers(numbers: pl.Series, *, named_date: bool) -> pl.Series:
    """Times, null where a number is none. Small whole numbers count bars, and stay as they are."""
    if not numbers.dtype.is_integer():
        numbers = numbers.cast(pl.Float64).fill_nan(None)
        if (numbers % 1 == 0).all():
            numbers = numbers.cast(pl.Int64, strict=False)
    whole = numbers.dtype.is_integer()
    numbers = numbers.cast(pl.Int64, strict=False) if whole else numbers
    known = numbers.drop_nulls()
    if known.is_empty():
        return numbers
    low, high, first = known.abs().to_numpy().min(), known.abs().to_numpy().max(), str(known[0])
    if whole and len(first) in _PACKED and first[:2] in ("18", "19", "20"):
        packed = numbers.cast(pl.String).str.to_datetime(_PACKED[len(first)], time_unit="us", strict=False)
        if 2 * packed.count() >= len(known):
            return packed
    if _SERIALS[0] < low <= high < _SERIALS[1]:
        # Bar numbers and seconds after midnight have such values too, but they do not skip weekends.
        skips_weekends = (known.floor() % 7 > 1).all() and high - low >= 7
        if named_date or skips_weekends:
            milliseconds = ((numbers - _SERIAL_OF_1970) * 86_400_000).round().cast(pl.Int64)
            return (milliseconds * 1000).cast(pl.Datetime("us"))
    if named_date and 10**5 <= high < 10**8:
        # 202401 is a month. Any other such number under "date" would put the bars in a wrong order.
        months = (numbers.cast(pl.String) + "01").str.to_date("%Y%m%d", strict=False)
        return pl.select(pl.when(numbers.is_between(180_001, 210_012)).then(months)).to_series()
    if high < 10**8:
        return numbers if whole else numbers.clear(len(numbers))
    return _from_epochs(numbers, high).dt.replace_time_zone("UTC")


def _from_epochs(numbers: pl.Series, high: float) -> pl.Series:
    per_second = next((unit for unit in (1, 10**3, 10**6) if high < unit * 10**11), 10**9)
    ticks = 10**9 if per_second == 10**9 else 10**6
    scale: int | pl.Series = ticks // per_second
    earliest, latest = _YEARS_1990_TO_2100
    if (numbers < latest * per_second // 1000).any():
        # Some vendors changed their unit on the way, and one file holds both.
        units = (1000 ** ((numbers / earliest).log10() // 3)).cast(pl.Int64, strict=False).clip(1, per_second)
        scale = ticks // units if (numbers / units.fill_null(1)).is_between(earliest, latest).all() else scale
    scaled = (numbers * scale).round().cast(pl.Int64, strict=False)
    scaled = scaled.set((scaled.abs() > 2 * latest * ticks).fill_null(False), None)
    return scaled.cast(pl.Datetime("ns" if ticks == 10**9 else "us"))
