"""A primary and its filter, ready for the newest bar."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias, Union, Unpack, overload

import numpy as np

from firsttouch.bars.forks import refuse_broken_fork
from firsttouch.bars.types import BarsFor, BarsLike, Frame, TableLike
from firsttouch.errors import SettingError, check_choice, some
from firsttouch.live.keywords import Paths, WithBars
from firsttouch.live.orders import Evaluation, Orders
from firsttouch.live.running import Running
from firsttouch.live.saving import save_strategy
from firsttouch.live.scores import Score, Scores
from firsttouch.live.tested import Tested
from firsttouch.research.inputs import load_inputs
from firsttouch.research.lookahead import refuse_look_ahead
from firsttouch.research.plans import checked_plans
from firsttouch.research.runs import features_of
from firsttouch.research.saved.folder import MANIFEST, reading
from firsttouch.research.saved.migrations import open_folder, read_config
from firsttouch.research.saved.restoring import restore_plan
from firsttouch.research.settings import UNFILTERED, Settings, make_settings
from firsttouch.research.settings.keywords import Config, StrategyKeywords

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

    from firsttouch.live.monitoring import Monitor

Code: TypeAlias = Union[str, Callable[..., Any], "BaseEstimator"]
"""A name, "file.py:name", a function or an estimator."""


class Strategy:
    """One primary with its filter under one refit schedule. It runs the study's own code on the newest bar.

    It keeps the bars that it was fitted on, joins later downloads to them, and remembers those. The model is
    refitted when the schedule says so, and is the one that a study has on that date.

    Args:
        primary: A built-in name, a function of bars or a classifier. Leave it out to use `signals`.
        refit: "monthly" (the default), "weekly", "daily", or "none" for no filter.
        config: A TOML file of settings, which the keywords override.
        **settings: Any of `ft.Settings`.

    Examples:
        >>> import firsttouch as ft
        >>> bars = ft.simulate(10, 600)
        >>> strategy = ft.Strategy("macd", model="logistic").fit(bars)
        >>> strategy.evaluate(bars).signals.columns
        ['symbol', 'side', 'probability', 'size']
        >>> answer = strategy.score(bars, bars["symbol"][0])
        >>> answer.accept == (answer.score > answer.cutoff)
        True
    """

    def __init__(
        self,
        primary: Code | None = None,
        refit: str | None = None,
        *,
        config: Config | None = None,
        **settings: Unpack[StrategyKeywords],
    ) -> None:
        named = {name: value for name, value in (("primary", primary), ("refit", refit)) if value is not None}
        given: Any = config
        if isinstance(config, str | os.PathLike):
            given = {name: value for name, value in read_config(config).items() if name != "out"}
        self.settings: Settings = make_settings({"refit": "monthly"}, given, {**settings, **named})
        if not self.settings.primary and self.settings.signals is None and self.settings.ledger is None:
            self.settings = make_settings(self.settings, {"primary": "macd"})
        if len(self.settings.schedules) > 1 or len(self.settings.primary) > 1:
            raise SettingError(
                "A strategy has one primary and one refit. Name them; ft.study compares several."
            )
        self._running: Running | None = None

    @property
    def refit(self) -> str:
        return next(iter(self.settings.schedules), UNFILTERED)

    @property
    def feature_names(self) -> tuple[str, ...]:
        return () if self._running is None else self._running.filters.feature_names

    def fit(self, bars: BarsLike | Paths | None = None) -> Self:
        """Keep these bars as the strategy's past, and train the model for the newest."""
        settings = self.settings if bars is None else make_settings(self.settings, {"bars": bars})
        if settings.bars is None:
            raise SettingError("fit needs bars. Pass a table or a path.")
        plans = checked_plans(settings, load_inputs(settings))
        if len(plans) > 1:
            raise SettingError(
                f"A strategy has one primary, but there are {some(one.name for one in plans)}. Give one."
            )
        refuse_look_ahead(plans)
        names = features_of(plans[0])[1].names if settings.schedules else ()
        running = Running(plans[0], names, Tested())
        if running.filtered:
            running.filters.at(np.array([running.feed.known.end]))
        self._running = running
        return self

    def update(self, bars: BarsLike | Paths, **given: Unpack[WithBars]) -> Self:
        """Take in newer bars and tables, and refit now if that is due, so that `score` need not.

        The arguments are those of `evaluate`. Give newer trades to learn from as `ledger`.
        """
        self._fitted().update(bars, given)
        return self

    @overload
    def score(
        self, bars: BarsLike | Paths, symbol: str | int, side: int | str = 1, **given: Unpack[WithBars]
    ) -> Score: ...
    @overload
    def score(
        self,
        bars: BarsLike | Paths,
        symbol: list[str],
        side: int | str | Sequence[int | str] = 1,
        **given: Unpack[WithBars],
    ) -> Scores: ...
    @overload
    def score(
        self, bars: BarsLike | Paths, symbol: None = None, side: int | str = 1, **given: Unpack[WithBars]
    ) -> Score | Scores: ...
    def score(
        self, bars: Any, symbol: Any = None, side: Any = 1, **given: Unpack[WithBars]
    ) -> Score | Scores:
        """The filter's answer to a signal on the newest bar, whether or not the primary gave that signal.

        Args:
            bars: As for `evaluate`. They may be one symbol's alone, unless the features compare symbols.
            symbol: Whose signal it is, or a list. By default every symbol of `bars`.
            side: 1 or "long", −1 or "short"; or a list with one of these for each symbol.
            **given: As for `evaluate`.

        Returns:
            `accept`, `score`, `probability`, `cutoff` and `size`. For several symbols each is an array.
        """
        is_list = not isinstance(symbol, str) and hasattr(symbol, "__len__")
        symbols = None if symbol is None else list(symbol) if is_list else [symbol]
        scores, is_one = self._fitted().score(bars, symbols, side, given)
        return scores[0] if is_one and not is_list else scores

    def evaluate(self, bars: BarsFor[Frame] | Paths, **given: Unpack[WithBars]) -> Evaluation[Frame]:
        """The newest bar's accepted signals and exit signals.

        Args:
            bars: The latest bars. They must overlap those that the strategy was fitted on, or has been shown since.
            **given: Newer rows of the tables that it uses, such as `signals`, `features` or `universe`.
                `session` and `timezone` tell whether today's bar has closed; `finished=True` says that it has.
        """
        return self._fitted().evaluate(bars, given)

    def orders(
        self,
        bars: BarsFor[Frame] | Paths,
        *,
        positions: TableLike | Paths | None = None,
        cash: float | None = None,
        **given: Unpack[WithBars],
    ) -> Orders[Frame]:
        """The orders that follow the newest bar.

        Args:
            bars: As for `evaluate`.
            positions: A broker's export, or a table of `symbol`, `quantity` and, for barriers, `entry_time` and
                `entry_price`. Without it, a strategy that was loaded from a study carries on from that study's
                portfolio.
            cash: The account's cash, with what shorts were sold for. In a margin account, the wallet.
            **given: As for `evaluate`.
        """
        return self._fitted().orders(bars, positions, cash, given)

    def monitor(self, bars: BarsLike | Paths | None = None, **given: Unpack[WithBars]) -> "Monitor":
        """The journal's decisions since going live, and whether the filter is doing worse than tested.

        Args:
            bars: As for `evaluate`. By default those that the strategy has been shown.
            **given: As for `evaluate`. `ledger` is a list of your real trades, to compare with the assumed fills.
        """
        from firsttouch.live.monitoring import monitor

        return monitor(self._fitted(), bars, given)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the settings and the data that rebuild the strategy. There is no pickle, and no code.

        From then on, its live decisions go into that folder's journal.
        """
        save_strategy(self._fitted(), Path(folder).expanduser())

    @classmethod
    def load(
        cls,
        folder: str | os.PathLike[str],
        primary: Code | None = None,
        refit: str | None = None,
        *,
        features: Code | Sequence[Code] | None = None,
        model: Code | None = None,
        journal: bool = True,
    ) -> "Strategy":
        """Open a saved strategy, or one scenario of a saved study.

        Your own code runs only if you pass it again, as `primary`, `features` or `model`: the object itself,
        or `"file.py:name"`. With `journal=False`, as for a backtest, nothing is written to the folder.
        """
        saved = open_folder(folder)
        plan = restore_plan(saved, primary, features, model, live=True)
        schedules = plan.settings.schedules
        if refit is None and len(schedules) > 1:
            raise SettingError(
                f"The study has several refits. Name one with --refit: {', '.join(schedules)}."
            )
        if refit is not None:
            check_choice("refit", refit.lower(), (UNFILTERED, *schedules))
        strategy = cls(None, refit, config=plan.settings)
        with reading(saved.path):
            names = tuple(saved.manifest["features"][plan.name])
            tested = Tested.read(saved, plan.name, strategy.refit)
        strategy._running = Running(plan.with_settings(refit=strategy.settings.refit), names, tested)
        strategy._running.attach(saved.path, saved.contents[MANIFEST], writes=journal)
        return strategy

    def _fitted(self) -> Running:
        refuse_broken_fork()
        if self._running is None:
            raise SettingError("The strategy has no past yet. Call fit(bars) first.")
        return self._running
