"""The report of a study."""

from firsttouch.report.shell import Section, Table, render
from firsttouch.report.summary_table import COLUMNS, cells
from firsttouch.strategy.comparison import Comparison


def study_page(comparison: Comparison) -> str:
    """The report, as one HTML page that needs no network."""
    table = Table(cells(comparison.summary, comparison.benchmark, list(COLUMNS)), (0, 1, len(COLUMNS) - 1))
    sections = [Section("Scenarios", "Compare each filtered row with its primary's unfiltered one.", [table])]
    return render("Study", comparison.answer, sections, heading=comparison.heading, notes=comparison.notes)
