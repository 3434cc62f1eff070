"""The monthly or quarterly panel that the reader returns."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from denseridge.errors import InputError, make_unknown_name_error


@dataclass(frozen=True, eq=False)
class Panel:
    """Monthly or quarterly series, as `read_panel` returns them.

    Attributes
    ----------
    values : DataFrame
        Untransformed floats on a PeriodIndex of consecutive, ascending periods.
    codes : dict
        Each series' transformation code; 1 where none was specified.
    coded : frozenset
        The series whose code was specified by the file or the `transforms` setting.
    is_fred : bool
        Whether the names are FRED-MD's or FRED-QD's.
    name : str
        The file name without its directory. For a zip, the name of the member.
    sha256 : str
        The hash of the file's bytes, the zip member's bytes or the DataFrame's cells.
    notes : tuple of str
        Messages about what the reader skipped or assumed, which the commands print.
    groups : dict
        The group of each series that has one: from the file's row of groups, or else that of
        FRED-MD or FRED-QD.
    missing_codes : tuple of float
        The numbers, such as -999, that were read as missing values.

    Examples
    --------
    >>> from denseridge.data import read_panel
    >>> quarters = pd.period_range("2020Q1", periods=3, freq="Q")
    >>> panel = read_panel(pd.DataFrame({"GDPC1": [20.7, 19.1, 20.5]}, quarters))
    >>> panel.periods_per_year, panel.groups
    (4, {'GDPC1': 'National accounts'})
    """

    values: pd.DataFrame
    codes: dict[str, int]
    coded: frozenset[str]
    is_fred: bool
    name: str
    sha256: str
    notes: tuple[str, ...] = ()
    groups: dict[str, str] = field(default_factory=dict)
    missing_codes: tuple[float, ...] = ()

    @property
    def periods_per_year(self) -> int:
        """12 for monthly data and 4 for quarterly data."""
        return 4 if self.values.index.freqstr.startswith("Q") else 12

    @property
    def definition(self) -> dict[str, Any]:
        """The identity of the data in a stored study: the hash and any missing-value codes."""
        codes = {"missing_codes": list(self.missing_codes)} if self.missing_codes else {}
        return {"sha256": self.sha256} | codes

    def series(self, name: str) -> pd.Series:
        """Return one untransformed series.

        Parameters
        ----------
        name : str
            The name of a series that has at least one non-missing value.
        """
        if name not in self.codes:
            raise make_unknown_name_error("series", name, self.codes)
        if self.values[name].isna().all():
            raise InputError(f"Series '{name}' has no values in {self.name}.")
        return self.values[name]
