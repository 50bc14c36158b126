"""What was mended or left out of some bars, and when that is too much to go on."""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from firsttouch.compiled import Array
from firsttouch.errors import DataError, counted, some

_SEE_ALL = " `firsttouch check` lists them all."
_QUOTED = 3  # reasons in one message


class RefusedBarsError(DataError):
    """Bars that cannot be used. The message has the first reasons."""

    reasons: tuple[str, ...] = ()


@dataclass
class CleaningLog:
    """Each entry is a sentence that names the file or the symbol."""

    harmless: Counter[tuple[str, str | None]] = field(default_factory=Counter)
    """Counts by flaw and symbol. In a flaw, `{0}` stands for the plural's s."""
    passed_over: dict[str, str] = field(default_factory=dict)
    """What the files hold that a vendor keeps beside its bars, by their names."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Why whole files and symbols are left out, by their names."""
    bad_bars: list[str] = field(default_factory=list)
    """Bars that are left out of symbols that are kept."""
    misprints: list[str] = field(default_factory=list)
    actions: list[str] = field(default_factory=list)
    """Actions that are not used, and rises that are taken out."""

    def add(self, other: "CleaningLog") -> None:
        """Take over what was found while some files were read."""
        self.harmless += other.harmless
        self.passed_over |= other.passed_over
        self.left_out |= other.left_out

    def count(self, flaw: str, table: pl.DataFrame, rows: Array | pl.Series | None = None) -> None:
        """Count a harmless flaw in the rows of a table at which `rows` is true, or in all."""
        if rows is None or rows.any():
            found = table if rows is None else table.filter(rows)
            self.harmless.update((flaw, symbol) for symbol in symbols_of(found))

    def refuse_too_much(self, symbols: int, lone: bool) -> None:
        """Refuse a lone file's only symbol for any fault, and many if so much is bad that the cause is another.

        `symbols` is the number that are kept.
        """
        bad, reasons = len(self.left_out), (*self.left_out.values(), *self.bad_bars)
        too_much = (lone and symbols + bad == 1) or bad + lone > symbols or bad > max(10, symbols / 4)
        if not (too_much and reasons):
            return
        lines = [
            *reasons[:_QUOTED],
            *[f"There are {len(reasons) - _QUOTED:,} more.{_SEE_ALL}"] * (len(reasons) > _QUOTED),
        ]
        if bad > 1:
            lines.insert(
                0, f"{bad:,} of {bad + symbols:,} files or symbols cannot be read, so they may share a cause."
            )
        error = RefusedBarsError("\n".join(lines))
        error.reasons = reasons
        raise error

    def warnings(self) -> list[str]:
        """Lines on what changes the bars beyond the harmless."""
        lines = []
        if self.left_out:
            reasons = list(self.left_out.values())
            others = f" The others are {some(list(self.left_out)[_QUOTED:], 50)}." * (len(reasons) > _QUOTED)
            what = "1 file or symbol" if len(reasons) == 1 else f"{len(reasons):,} files or symbols"
            lines.append(
                f"Left out {what} that cannot be used. {' '.join(reasons[:_QUOTED])}{others}{_SEE_ALL * bool(others)}"
            )
        if self.passed_over:
            lines.append(f"Left out, since they hold no bars: {some(self.passed_over)}.")
        if self.bad_bars:
            lines.append(f"Impossible bars are left out. {_first(self.bad_bars)}")
        if self.misprints:
            lines.append(f"Corrected {counted(len(self.misprints), 'misprint')}. {_first(self.misprints)}")
        return lines + self.actions

    def harmless_note(self) -> list[str]:
        """The line that counts the harmless flaws, if there are any."""
        totals: Counter[str] = Counter()
        for (flaw, _), count in self.harmless.items():
            totals[flaw] += count
        return [f"Harmless flaws in the bars: {_counts(totals)}."] if totals.total() else []

    def harmless_by_symbol(self) -> list[str]:
        """One line for each symbol that has harmless flaws."""
        symbols: dict[str, Counter[str]] = {}
        for (flaw, symbol), count in self.harmless.items():
            if symbol is not None:
                symbols.setdefault(symbol, Counter())[flaw] = count
        return [f"{symbol}: {_counts(counts)}" for symbol, counts in sorted(symbols.items())]


def symbols_of(table: pl.DataFrame) -> list[str | None]:
    """Each row's symbol as text, or None if the table has no symbols."""
    return table["symbol"].cast(pl.String).to_list() if "symbol" in table.columns else [None] * len(table)


def _counts(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {flaw.format('s' * (count > 1))}" for flaw, count in counts.items())


def _first(sentences: list[str]) -> str:
    return " ".join(sentences[:_QUOTED]) + _SEE_ALL * (len(sentences) > _QUOTED)
