"""The exact statistics are used only under a law that is declared and that the draws follow."""

import os
import pickle

import numpy as np
import pytest
from cubes import make_simulation_cube
from scipy import stats

import denseridge as dr
from denseridge.core.generators import pickle_with_global_generators
from denseridge.dgp import beta, covariance, errors, factors, loadings
from denseridge.dgp.autoregression import Autoregression
from denseridge.dgp.coefficients import Decaying
from denseridge.dgp.correlation import Uncorrelated
from denseridge.dgp.factor_process import FactorProcess
from denseridge.dgp.linear_process import GaussianLinearProcess
from denseridge.dgp.shocks import Shocks
from denseridge.errors import InputError
from denseridge.storage.law_rejection import compute_law_p_value


def build_factor_process(cls=FactorProcess, **parts):
    default_parts = {
        "factors": factors.IndependentFactors(count=1),
        "loadings": loadings.GaussianLoadings(),
        "covariance": covariance.IdentityCovariance(),
        "errors": errors.NormalErrors(),
        "beta": beta.Sphere(tau2=2),
    }
    return cls(n=30, p=12, **default_parts | parts)


def build_linear_process(cls=GaussianLinearProcess, correlation=None):
    return cls(n=9, p=3, coefficients=Decaying(), correlation=correlation or Uncorrelated())


def has_law(process):
    streams = dr.Streams(0, 0)
    return process.response(process.predictors(streams), streams).law is not None


@pytest.mark.parametrize(
    ("base", "method", "build_process"),
    [
        (Shocks, "draw", lambda cls: build_factor_process(shocks=cls())),
        (
            factors.IndependentFactors,
            "draw",
            lambda cls: build_factor_process(factors=cls(count=1)),
        ),
        (Autoregression, "respond", lambda cls: build_factor_process(autoregression=cls())),
        (FactorProcess, "predictors", build_factor_process),
        (FactorProcess, "response", build_factor_process),
        (Uncorrelated, "draw", lambda cls: build_linear_process(correlation=cls())),
        (Uncorrelated, "first_row", lambda cls: build_linear_process(correlation=cls())),
        (GaussianLinearProcess, "predictors", build_linear_process),
    ],
)
def test_subclass_that_overrides_a_method_has_a_law_only_if_it_declares_one(
    base, method, build_process
):
    def create_subclass(*bases, **attributes):
        return type("Subclass", bases, {"__module__": __name__, **attributes})

    override = {method: lambda self, *args: getattr(base, method)(self, *args)}
    declaring_class = create_subclass(base, has_exact_law=True, **override)
    assert has_law(build_process(create_subclass(base, describe=lambda self: "")))
    assert has_law(build_process(declaring_class))
    assert not has_law(build_process(create_subclass(base, **override)))
    assert not has_law(build_process(create_subclass(create_subclass(**override), base)))
    assert not has_law(build_process(create_subclass(declaring_class, **override)))


class MisdeclaredShocks(Shocks):
    has_exact_law = True

    def draw(self, rng, length, p):
        return np.repeat(rng.standard_normal((length, 1)), p, axis=1)


def test_declaration_survives_pickling_by_value():
    class DeclaredShocks(MisdeclaredShocks):
        has_exact_law = True

        def draw(self, rng, length, p):
            return rng.standard_normal((length, p))

    pickle_bytes = pickle_with_global_generators(DeclaredShocks)
    del DeclaredShocks.has_exact_law  # Unpickling in the same process updates this class.
    assert has_law(build_factor_process(shocks=pickle.loads(pickle_bytes)()))


def test_wrongly_declared_law_is_rejected(tmp_path):
    settings = ["grid.n=30", "grid.tau2=2", "replications=60", "estimators=pcr", "n_factors=2"]
    settings += ["workers=1", "progress=false", "++analysis={plots:[]}", f"output={tmp_path}"]
    process = build_factor_process(shocks=MisdeclaredShocks())
    cube = dr.run("table1", settings, process=lambda n, tau2: process)
    assert cube.dr.summary("test_loss", "mean").value.item() == pytest.approx(
        cube.test_loss.values.mean(), abs=0
    )
    assert "reject the law" in str(cube.dr.table())
    assert "test_risk" not in set(cube.dr.tidy().measure)
    with pytest.raises(InputError, match="test_risk is computed from the law"):
        cube.dr.summary("test_risk")
    for derived in cube.isel(replication=[0, 1]), cube.assign(test_loss=2 * cube.test_loss):
        assert derived.dr.summary().method.item() == "raw"
        assert "test_risk" not in set(derived.dr.tidy().measure)


def test_inherited_law_of_an_older_study_is_not_used(tmp_path):
    settings = ["grid.n=30", "grid.tau2=2", "replications=3", "estimators=pcr", "n_factors=2"]
    settings += ["workers=1", "progress=false", "++analysis={plots:[]}", f"output={tmp_path}"]
    cube = dr.run("table1", settings, process=lambda n, tau2: build_factor_process())
    assert cube.dr.summary().method.item() == "exact"
    [path] = tmp_path.glob("requests/*.json")
    path.write_text(path.read_text().replace('"format_version": 3', '"format_version": 2'))
    summary = dr.load(tmp_path).dr.summary()
    assert (summary.method.item(), summary.value.item()) == ("raw", np.median(cube.test_loss))


def test_study_grows_after_its_law_is_withdrawn(tmp_path, monkeypatch):
    settings = ["grid.n=30", "grid.tau2=2", "estimators=pcr", "n_factors=2", "workers=1"]
    settings += ["progress=false", "++analysis={plots:[]}", f"output={tmp_path}"]

    class UndeclaredShocks(MisdeclaredShocks):
        has_exact_law = False

    def build_process(n, tau2):
        is_withdrawn = os.environ.get("LAW_IS_WITHDRAWN")  # This is not in the fingerprint.
        return build_factor_process(
            shocks=UndeclaredShocks() if is_withdrawn else MisdeclaredShocks()
        )

    dr.run("table1", [*settings, "replications=3"], process=build_process)
    monkeypatch.setenv("LAW_IS_WITHDRAWN", "1")
    cube = dr.run("table1", [*settings, "replications=5"], process=build_process)
    assert (cube.test_loss.count(), cube.test_risk.count()) == (5, 3)
    assert cube.dr.summary().value.item() == pytest.approx(np.median(cube.test_loss))


@pytest.mark.parametrize("replication_count", [1, 5, 200])
def test_p_value_is_valid_under_the_law(replication_count):
    rng = np.random.default_rng(0)
    bias, variance = rng.normal(size=(2, 1, 2000, replication_count))
    variance = variance**2 * (rng.random(variance.shape) > 0.1)
    loss = (bias + np.sqrt(variance) * rng.normal(size=bias.shape)) ** 2
    with np.errstate(all="ignore"):
        p_values = compute_law_p_value(loss, bias, variance)
    for level in 0.001, 0.05:
        assert (p_values < level).sum() <= stats.binom.ppf(0.999, p_values.size, level)


@pytest.mark.parametrize(
    "draw_errors",
    [
        lambda rng, size: rng.normal(0, 0.8, size),
        lambda rng, size: rng.normal(0, 1.2, size),
        lambda rng, size: rng.standard_t(3, size) / 3**0.5,
        lambda rng, size: rng.choice([-1.0, 1.0], size),
    ],
)
def test_wrong_scale_or_shape_in_one_cell_makes_the_cube_raw(draw_errors):
    cube = make_simulation_cube({"n": [1, 2]}, ["PCR"], replications=2000)
    assert (cube.dr.summary().method == "exact").all()
    noise = draw_errors(np.random.default_rng(0), 2000)
    cube["test_loss"][0] = (cube.test_bias[0] + cube.test_variance[0] ** 0.5 * noise) ** 2
    assert (cube.dr.summary().method == "raw").all()


def test_risk_without_moments_is_tested_against_the_mean_loss():
    cube = make_simulation_cube({}, replications=1000).drop_vars(["test_bias", "test_variance"])
    assert "test_risk" in set(cube.dr.tidy().measure)
    for factor in 0.3, 3:
        with pytest.raises(InputError, match="reject"):
            cube.assign(test_risk=factor * cube.test_risk).dr.summary("test_risk")
