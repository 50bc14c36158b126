"""The settings that a run used."""

from collections.abc import Mapping

from firsttouch.report.shell import Section, Table


def settings_section(settings: Mapping[str, Mapping[str, str]], title: str = "Settings") -> Section:
    """A table for each step."""
    tables = [Table([(step, ""), *rows.items()], narrow=True) for step, rows in settings.items() if rows]
    how_to_read = (
        "These are the values that the run used; those that were not set or had no effect are left out."
    )
    return Section(title, how_to_read, tables)
