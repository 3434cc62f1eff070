"""Decomposition of the change in a period's forecast between two vintages.

Three steps lead from the old forecast to the new one:

1. Revised data: the old weights are applied to the new values of the same observations.
2. New data: the origin advances, with the old vintage's weights for the shorter horizon.
3. Re-estimation: the weights become the new vintage's, and series are added or dropped.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from denseridge.data import Panel
from denseridge.errors import InputError
from denseridge.forecasting.backtest.history import History
from denseridge.forecasting.outlook.contributions import build_term_table, sum_terms_by_name
from denseridge.forecasting.outlook.request import ForecastRequest


@dataclass(frozen=True)
class Revision:
    """The change in one target's forecasts since a previous vintage.

    Attributes
    ----------
    origin : str
        The origin of the previous forecasts.
    origin_shift : int
        The number of periods from that origin to the current one.
    previous_forecasts : dict
        For each current horizon, the previous forecast of the same period.
    parts : dict
        For each step, the change in each term by horizon. Empty unless both methods are linear.
    """

    origin: str
    origin_shift: int
    previous_forecasts: dict[int, float]
    parts: dict[str, pd.DataFrame]

    def sum_parts(self) -> pd.DataFrame:
        """Return a table with one row per part and one column per horizon."""
        sums = {part: terms.sum() for part, terms in self.parts.items()}
        return pd.DataFrame(sums).T.rename_axis("part")


def compute_revision(
    target: str,
    old_request: ForecastRequest,
    new_request: ForecastRequest,
    history: History,
    terms: Mapping[int, Mapping[str, float] | None],
) -> Revision:
    """Return the revision of the forecasts of `target` from `old_request` to `new_request`.

    `history` and `terms` (the contributions by horizon) belong to the new forecast.
    """
    if target not in old_request.panel.codes:
        raise InputError(
            f"The previous vintage, {old_request.panel.name}, has no series '{target}'."
        )
    old_history = old_request.build_history(target)
    origin_shift = _compute_origin_shift(target, old_history, history)
    try:
        old_series = old_request.compute_latest_forecasts(
            target, [*terms, *(h + origin_shift for h in terms)]
        )
    except InputError as error:
        raise InputError(
            f"The previous vintage, in which '{target}' ends {origin_shift} periods earlier, "
            f"cannot forecast the same periods. {error}"
        ) from error
    previous_forecasts = {h: float(old_series[h + origin_shift].forecast) for h in terms}
    old_panel, new_panel = old_request.panel, new_request.panel
    revised_history, current_history = (
        old_request.with_data(panel).build_history(target)
        for panel in (
            _apply_revised_values(old_panel, new_panel),
            _apply_old_codes(old_panel, new_panel),
        )
    )
    old_origin = str(old_history.get_period(old_history.last_index))
    dropped_names = old_panel.codes.keys() - new_panel.codes.keys()
    stages_by_horizon = {}
    for horizon, final_terms in terms.items():
        old_explanation = old_series[horizon + origin_shift].explain_forecast()
        short_explanation = old_series[horizon].explain_forecast()
        if old_explanation is None or short_explanation is None or final_terms is None:
            return Revision(old_origin, origin_shift, previous_forecasts, {})
        old_terms = sum_terms_by_name(old_explanation)
        revised_terms = sum_terms_by_name(
            old_explanation.with_history(revised_history, old_history.last_index)
        )
        new_data_terms = sum_terms_by_name(
            short_explanation.with_history(current_history, current_history.last_index)
        )
        # Dropping a series counts as re-estimation, so its term is unchanged until then.
        new_data_terms |= {name: revised_terms.get(name, 0.0) for name in dropped_names}
        stages_by_horizon[horizon] = old_terms, revised_terms, new_data_terms, final_terms
    return Revision(old_origin, origin_shift, previous_forecasts, _compute_parts(stages_by_horizon))


def _compute_parts(
    stages_by_horizon: Mapping[int, Sequence[Mapping[str, float]]],
) -> dict[str, pd.DataFrame]:
    """Return the change in each term at each step.

    Each horizon has four stages: the old terms, and the terms after each of the three steps.
    """
    tables = [
        build_term_table(dict(zip(stages_by_horizon, stage, strict=True)))
        for stage in zip(*stages_by_horizon.values(), strict=True)
    ]
    names = list(dict.fromkeys(name for table in reversed(tables) for name in table.index))
    original, after_revision, after_new_data, after_refit = (
        table.reindex(names, fill_value=0.0) for table in tables
    )
    return {
        "new data": after_new_data - after_revision,
        "revised data": after_revision - original,
        "re-estimation": after_refit - after_new_data,
    }


def _compute_origin_shift(target: str, old_history: History, new_history: History) -> int:
    if (old_history.periods_per_year, old_history.target.units) != (
        new_history.periods_per_year,
        new_history.target.units,
    ):
        raise InputError(
            f"The previous vintage forecasts '{target}' at another frequency or in other units "
            f"({old_history.target.units}), so the two cannot be compared."
        )
    old_trial_index = old_history.get_trial_index(old_history.last_index)
    origin_shift = new_history.last_index - new_history.get_period_index(old_trial_index)
    if origin_shift < 0:
        raise InputError(
            f"'{target}' ends in {old_history.get_period(old_history.last_index)} in the previous "
            f"vintage, which is later than {new_history.get_period(new_history.last_index)} in the "
            "current one. Are the two swapped?"
        )
    return origin_shift


def _apply_revised_values(old_panel: Panel, new_panel: Panel) -> Panel:
    """Return `old_panel` with each observation that `new_panel` also has set to its new value."""
    revised_values = new_panel.values.reindex_like(old_panel.values)
    is_in_both = old_panel.values.notna() & revised_values.notna()
    return replace(old_panel, values=old_panel.values.mask(is_in_both, revised_values))


def _apply_old_codes(old_panel: Panel, new_panel: Panel) -> Panel:
    """Return `new_panel` with the transformation codes of `old_panel`, as the old weights need."""
    return replace(
        new_panel,
        codes={name: old_panel.codes.get(name, new_panel.codes[name]) for name in new_panel.codes},
    )
