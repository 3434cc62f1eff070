"""The interface through which a study calls a built-in estimator."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from denseridge.contracts import Fit
from denseridge.errors import make_unknown_name_error
from denseridge.linalg.arrays import Array
from denseridge.linalg.centred_folds import centre_folds
from denseridge.linalg.design import Design
from denseridge.linalg.subsample import Fold

_CENTER_OPTIONS = ("auto", "fold", "sample")


class Solver(ABC):
    """The base class of built-in estimators. Subclasses implement `solve` and `check`."""

    # Part of a stored study's definition. Increment it whenever a class's results change.
    version: ClassVar[int] = 1
    # Properties of the method that measures and the analysis rely on, such as "ridge".
    tags: ClassVar[tuple[str, ...]] = ()
    # What `solve` supports: "weights" (a weighted design) and "responses" (one row of y for each).
    _handles: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # These attributes describe `solve`, so a class that overrides it does not inherit them.
        for attribute in ("tags", "_handles"):
            nearest_base = next(
                base for base in cls.__mro__ if {attribute, "solve"} & {*vars(base)}
            )
            if attribute not in vars(nearest_base):
                setattr(cls, attribute, ())

    @abstractmethod
    def solve(self, design: Design, y: Array, lags: Array) -> Fit:
        """Fit the estimator and return a `Fit`. A study calls this method.

        Parameters
        ----------
        design : Design
            The predictors, with their shared folds and factorisations.
        y : array of shape (n,)
            The response.
        lags : array of shape (n, q)
            The columns that are never penalised.
        """

    @abstractmethod
    def check(self, n: int, p: int, q: int) -> None:
        """Raise InputError for invalid parameters or too small a sample, before a study starts.

        Parameters
        ----------
        n, p, q : int
            The numbers of rows, predictors and lags.
        """


class CenteringSolver(Solver):
    """A solver whose parameter `center` selects the means that its cross-validation subtracts."""

    cv: Any
    center: str = "auto"  # also the value of an object that was pickled without it

    def __getstate__(self) -> dict[str, Any]:
        # The state is part of the fingerprint of an object in a study. Omitting the default keeps
        # the fingerprints that were stored without `center` valid.
        state: Any = super().__getstate__()
        return {k: v for k, v in state.items() if k != "center" or v != type(self).center}

    def _check_center(self) -> None:
        if not (isinstance(self.center, str) and self.center in _CENTER_OPTIONS):
            raise make_unknown_name_error("center", self.center, _CENTER_OPTIONS)

    def _get_folds(self, design: Design) -> tuple[Fold, ...]:
        """Return the folds of `cv`, centred as `center` specifies."""
        self._check_center()
        folds = design.folds(self.cv)
        if (design._default_center if self.center == "auto" else self.center) == "sample":
            return folds
        return design.get_or_compute(("centred_folds", id(folds)), lambda: centre_folds(folds))
