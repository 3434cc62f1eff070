"""Slow, direct implementations of the estimators' definitions, as references for tests."""

import numpy as np
from sklearn.linear_model import Lasso


def centre_columns(values):
    return values - values.mean(axis=0)


def solve_least_squares(A, y):
    return np.linalg.lstsq(A, y, rcond=1e-11)[0]


def solve_ridge(X, y, shift):
    column_order = np.argsort(
        -X.std(axis=0)
    )  # The SVD is most accurate with the small columns last.
    U, s, Vt = np.linalg.svd(X[:, column_order], full_matrices=False)
    return (Vt.T @ (s / (s**2 + shift) * (U.T @ y)))[column_order.argsort()]


def compute_principal_directions(X, count):
    _, s, Vt = np.linalg.svd(X, full_matrices=False)
    return Vt[s > 1e-13 * s[0]][:count].T


def solve_three_step_ridge(X, C, y, penalty):
    """Return (β, φ) of He's (3.4), for demeaned data."""
    beta = solve_ridge(
        X - C @ solve_least_squares(C, X), y - C @ solve_least_squares(C, y), len(y) * penalty
    )
    return beta, solve_least_squares(C, y - X @ beta)


def compute_ridge_cv_errors(X, residual, splits, penalties):
    return [
        sum(
            np.sum(
                (
                    residual[test]
                    - X[test] @ solve_ridge(X[train], residual[train], len(train) * penalty)
                )
                ** 2
            )
            for train, test in splits
        )
        / len(X)
        for penalty in penalties
    ]


class Reference:
    """Reference estimators for one sample. They predict at the rows (new_x, new_lags)."""

    def __init__(self, X, y, lags, new_x, new_lags, splits):
        self.X, self.y, self.Z, self.splits = (
            centre_columns(X),
            centre_columns(y),
            centre_columns(lags),
            splits,
        )
        self.new_x, self.new_z = new_x - X.mean(axis=0), new_lags - lags.mean(axis=0)
        self.y_mean, self.n = y.mean(), len(y)

    def build_controls(self, r):
        W = compute_principal_directions(self.X, r)
        W = W / np.linalg.norm(self.X @ W, axis=0)
        return np.hstack([self.Z, self.X @ W]), np.hstack([self.new_z, self.new_x @ W])

    def predict_pcr(self, r):
        C, new_controls = self.build_controls(r)
        return self.y_mean + new_controls @ solve_least_squares(C, self.y)

    def predict_pcr_cv(self, max_factors=10):
        residual = self.y - self.Z @ solve_least_squares(self.Z, self.y)
        cv_errors = np.zeros(max_factors + 1)
        for train, test in self.splits:
            for r in range(max_factors + 1):
                W = compute_principal_directions(self.X[train], r)
                theta = solve_least_squares(self.X[train] @ W, residual[train])
                cv_errors[r] += np.sum((residual[test] - self.X[test] @ W @ theta) ** 2) / self.n
        return self.predict_pcr(int(np.argmin(cv_errors))), cv_errors

    def predict_fixed_ridge(self, penalty, r=0):
        C, new_controls = self.build_controls(r)
        beta, phi = solve_three_step_ridge(self.X, C, self.y, penalty)
        return self.y_mean + self.new_x @ beta + new_controls @ phi

    def predict_cv_ridge(self, penalties, double, r=0, preliminary=None):
        C, _ = self.build_controls(r)
        if double:
            eigenvalue = np.linalg.svd(self.X, compute_uv=False)[10] ** 2 / self.n
            phi = solve_three_step_ridge(self.X, C, self.y, preliminary or eigenvalue)[1]
        else:
            phi = solve_least_squares(C, self.y)
        cv_errors = compute_ridge_cv_errors(self.X, self.y - C @ phi, self.splits, penalties)
        k = len(self.splits)
        return self.predict_fixed_ridge(penalties[np.argmin(cv_errors)] * (k - 1) / k, r), cv_errors

    def compute_restricted_deviance(self, penalty):
        """Return the deviance of the contrasts that are orthogonal to the fixed effects."""
        fixed_effects = np.column_stack([np.ones(self.n), self.Z])
        K = np.linalg.svd(fixed_effects)[0][:, np.linalg.matrix_rank(fixed_effects) :]
        V = K.T @ (np.eye(self.n) + self.X @ self.X.T / (self.n * penalty)) @ K
        u = K.T @ self.y
        return np.linalg.slogdet(V)[1] + len(u) * np.log(u @ np.linalg.solve(V, u))

    def predict_lasso(self, penalties, r):
        """Return the fitted values, which unlike the coefficients are unique, and the CV errors."""
        C, _ = self.build_controls(r)
        F = C[:, self.Z.shape[1] :]
        E = self.X - F @ solve_least_squares(F, self.X)
        E = E[:, E.std(axis=0) > 1e-9] / E.std(axis=0)[E.std(axis=0) > 1e-9]
        C = np.column_stack([np.ones(self.n), C])

        def predict_rows(train, test, penalty):
            model = Lasso(penalty, fit_intercept=False, tol=1e-14, max_iter=10**6)
            model.fit(
                E[train] - C[train] @ solve_least_squares(C[train], E[train]),
                self.y[train] - C[train] @ solve_least_squares(C[train], self.y[train]),
            )
            return E[test] @ model.coef_ + C[test] @ solve_least_squares(
                C[train], self.y[train] - E[train] @ model.coef_
            )

        cv_errors = [
            sum(
                np.sum((self.y[test] - predict_rows(train, test, penalty)) ** 2)
                for train, test in self.splits
            )
            / self.n
            for penalty in penalties
        ]
        rows = np.arange(self.n)
        return self.y_mean + predict_rows(rows, rows, penalties[np.argmin(cv_errors)]), cv_errors
