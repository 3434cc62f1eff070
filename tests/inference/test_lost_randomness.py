import pickle
import random
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import denseridge as dr
from denseridge.plugins.importer import Importer
from denseridge.plugins.serialization import create_payload

pytestmark = pytest.mark.usefixtures("working_directory")

FROZEN_DISTRIBUTION = stats.norm()


def simulate(generate, methods, **settings):
    defaults = {"replications": 6, "workers": 1, "progress": False}
    return dr.simulate(generate, methods, **defaults | settings)


def test_frozen_distribution_in_the_data_draws_from_the_seeded_global_generator():
    frozen = simulate(lambda: [FROZEN_DISTRIBUTION], {"m": lambda data: data[0].rvs()})
    direct = simulate(lambda: [0], {"m": lambda data: np.random.normal()})  # noqa: NPY002
    assert frozen.estimate.equals(direct.estimate)


def test_frozen_distribution_in_a_payload_keeps_the_global_generator():
    payload = create_payload(FROZEN_DISTRIBUTION, Importer([]), [])
    distribution, *_ = pickle.loads(payload.pickle_bytes)
    assert distribution.random_state is FROZEN_DISTRIBUTION.random_state


def test_persistent_generators_in_the_data_are_seeded_for_each_replication():
    generators = [np.random.default_rng(0), np.random.RandomState(0), random.Random(0)]
    methods = dict.fromkeys("ab", lambda data: [generator.random() for generator in data])
    estimates = simulate(lambda: generators, methods).estimate.values
    assert len(np.unique(estimates)) == 3 * 6
    assert np.array_equal(*estimates)


def test_methods_get_the_same_draws_from_functions_in_the_data():
    def generate(rng):
        return [lambda: rng.random(), rng.spawn(1)[0].random]

    methods = dict.fromkeys("ab", lambda data: [draw() for draw in data])
    estimates = simulate(generate, methods).estimate.values
    assert len(np.unique(estimates)) == 2 * 6
    assert np.array_equal(*estimates)


@pytest.mark.parametrize(
    ("generate", "cause"),
    [
        (lambda rng: np.random.seed(7) or np.random.normal(), "np.random.seed"),  # noqa: NPY002
        (lambda: random.seed(7) or random.random(), r"\(random.seed"),
        (lambda rng: np.random.default_rng(7).normal(), "of its own"),
        (lambda: FROZEN_DISTRIBUTION.rvs(random_state=7), "of its own"),
    ],
)
def test_generate_that_reseeds_itself_is_rejected(generate, cause):
    with pytest.raises(dr.InputError, match=f"All replications are identical.*{cause}"):
        simulate(generate, {"m": lambda x: x}, output="s")
    assert not Path("s").exists()


class ReseedingProcess:
    def predictors(self, streams):
        x = np.random.default_rng(7).normal(size=(24, 5))
        return dr.Predictors(x[:20], test_x=x[20:])

    def response(self, predictors, streams):
        return dr.Sample(np.random.default_rng(8).normal(size=20), np.zeros(20), np.zeros(4))


def test_process_that_reseeds_itself_is_rejected():
    overrides = ["replications=3", "workers=1", "~grid.n", "~grid.tau2", "estimators=[]"]
    with pytest.raises(dr.InputError, match="All replications are identical"):
        dr.run("table1", overrides, extra={"ridge": dr.FixedRidge()}, process=ReseedingProcess)


@pytest.mark.parametrize(
    ("generate", "method"),
    [
        (lambda rng: 1.0, lambda x: x),
        (lambda rng: np.random.default_rng(7).normal(), lambda x, rng: x + rng.normal()),
        (lambda rng: np.random.default_rng(7).normal() + rng.normal(), lambda x: x < 99),
        (lambda rng: np.random.default_rng(7).normal() + rng.spawn(1)[0].normal(), lambda x: 0),
        (lambda: np.random.default_rng(7).normal() + random.random(), lambda x: 0),
        (lambda: random.random() + (random.seed(7) or random.random()), lambda x: x < 99),
        (lambda rng: (np.random.default_rng(7).normal(), rng), lambda x: x[1].normal() < 99),
    ],
)
def test_constant_data_or_constant_results_alone_are_accepted(generate, method):
    assert (simulate(generate, {"m": method}).status == 0).all()
