"""The four examples and the four methods of Table 2 in Zou and Hastie (2005)."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag, toeplitz
from sklearn.linear_model import lars_path_gram

import denseridge as dr

AR1_COVARIANCE, GROUP_COVARIANCE = toeplitz(0.5 ** np.arange(8)), 1 + 0.01 * np.eye(5)
EXAMPLES = {  # β, and the predictors' covariance
    1: (np.array([3, 1.5, 0, 0, 2, 0, 0, 0]), AR1_COVARIANCE),
    2: (np.full(8, 0.85), AR1_COVARIANCE),
    3: (np.repeat([0.0, 2, 0, 2], 10), 0.5 + 0.5 * np.eye(40)),
    4: (
        np.repeat([3.0, 0], [15, 25]),
        block_diag(GROUP_COVARIANCE, GROUP_COVARIANCE, GROUP_COVARIANCE, np.eye(25)),
    ),
}


@dataclass
class Example:
    number: int
    n: int  # the number of training rows, and of validation rows
    test_rows: int
    sigma: float

    def draw_rows(self, rng, row_count):
        covariance = EXAMPLES[self.number][1]
        return rng.standard_normal((row_count, len(covariance))) @ np.linalg.cholesky(covariance).T

    def predictors(self, streams):
        rng = streams("predictors")
        return dr.Predictors(
            self.draw_rows(rng, self.n), test_x=self.draw_rows(rng, self.test_rows)
        )

    def response(self, predictors, streams):
        beta, noise = EXAMPLES[self.number][0], streams("errors").normal(0, self.sigma, (2, self.n))
        mean, validation_x = predictors.x @ beta, self.draw_rows(streams("validation"), self.n)
        metadata = {
            "facts": {"coef": beta},
            "extras": {"x": validation_x, "y": validation_x @ beta + noise[1]},
        }
        return dr.Sample(mean + noise[0], mean, predictors.test_x @ beta, **metadata)


@dataclass
class Validated:
    """Minimise |y - Xb|² + λ₂|b|² + λ₁|b|₁ on unit-norm columns, tuned on a validation set."""

    lambda2: list
    selects: bool = True  # if False, λ₁ = 0
    rescales: bool = False  # if True, multiply b by 1 + λ₂

    def compute_path(self, x, y, lambda2):
        gram = x.T @ x + lambda2 * np.eye(x.shape[1])
        if not self.selects:
            return np.linalg.solve(gram, x.T @ y)[None]
        knots = lars_path_gram(x.T @ y, gram, n_samples=1, method="lasso")[2]
        norms = np.abs(knots).sum(axis=0)
        path = [
            np.interp(np.linspace(0, norms[-1], 101), norms, coef_knots) for coef_knots in knots
        ]
        return np.transpose(path) * (1 + self.rescales * lambda2)

    def solve(self, design, y, lags, extras):
        column_norms = np.linalg.norm(design.centred, axis=0)
        coefs = np.vstack(
            [
                self.compute_path(design.centred / column_norms, y, lambda2)
                for lambda2 in self.lambda2
            ]
        )
        errors = extras["y"] - y.mean() - (coefs / column_norms) @ (extras["x"] - design.mean).T
        return dr.Fit(
            coefs[(errors**2).sum(axis=1).argmin()] / column_norms, y.mean(), center=design.mean
        )
