"""One choice of the report's selector: a scenario, and what its charts compare it with."""

from dataclasses import dataclass
from functools import cached_property

from firsttouch.compiled import Array
from firsttouch.portfolio import Market
from firsttouch.report.charts import FILTERED, PRIMARY
from firsttouch.report.periods import Periods
from firsttouch.strategy.scenario import Scenario


@dataclass(frozen=True, eq=False)
class View:
    scenario: Scenario
    primary: Scenario
    """The unfiltered scenario, which is the same one if no filter was run."""
    long_periods: Periods
    """Years, unless the study is shorter than one."""
    short_periods: Periods
    most_points: int
    """How many points a chart over time may have."""

    @property
    def market(self) -> Market:
        return self.scenario.plan.data.market

    @property
    def portfolios(self) -> list[tuple[str, Scenario, str]]:
        """Each portfolio to draw, with its name and colour."""
        unfiltered = ("Unfiltered", self.primary, PRIMARY)
        return [unfiltered] + (
            [] if self.scenario is self.primary else [("Filtered", self.scenario, FILTERED)]
        )

    @cached_property
    def steps(self) -> Array:
        """The close of each tested signal."""
        return self.market.steps[self.scenario.candidates.tested_rows]
