"""One choice of the report's selector: a scenario, and what its charts compare it with."""

from dataclasses import dataclass
from functools import cached_property

from firsttouch.compiled import Array
from firsttouch.portfolio import Market
from firsttouch.report.charts import FILTERED, PRIMARY
from firsttouch.report.periods import Periods
from firsttouch.research.pipeline import Pipeline
from firsttouch.research.steps.account import Scenario

_MANY_CLOSES = 10_000


@dataclass(frozen=True)
class Reruns:
    """How often the charts run a portfolio again."""

    random_filters: int = 100
    cutoffs: int = 20
    slippages: tuple[int, ...] = (0, 2, 5, 10, 20, 35, 50)
    """In basis points."""

    @classmethod
    def under(cls, pipeline: Pipeline) -> "Reruns":
        """Fewer where each is slow: risk parity clusters the symbols at every entry."""
        if pipeline.rules.allocation == "hrp":
            return cls(20, 5, (0, 10, 50))
        return cls(40, 10) if len(pipeline.inputs.market) > _MANY_CLOSES else cls()


@dataclass(frozen=True, eq=False)
class View:
    pipeline: Pipeline
    scenario: Scenario
    primary: Scenario
    """The unfiltered scenario, which is the same one if no filter was run."""
    long_periods: Periods
    """Years, unless the study is shorter than one."""
    short_periods: Periods
    most_points: int
    """How many points a chart over time may have."""
    reruns: Reruns

    @property
    def market(self) -> Market:
        return self.pipeline.inputs.market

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
        return self.market.steps.take(self.scenario.trades["row"].to_numpy())
