import numpy as np
import pytest

import denseridge as dr
from denseridge.dgp.regimes import RegimeErrors
from denseridge.dgp.sparse_dense import SparsePlusDense


def test_regimes_have_their_contrast_and_mean_variance():
    errors = RegimeErrors(variance=2, contrast=9, spell=5).draw(np.random.default_rng(0), 200_000)
    assert errors.reshape(-1, 10).var(axis=0) == pytest.approx([0.4] * 5 + [3.6] * 5, rel=0.04)


def test_fully_sparse_beta_has_entries_of_equal_magnitude():
    beta = SparsePlusDense(tau2=8, sparse_share=1, count=2).draw(np.random.default_rng(0), 30)
    assert sorted(abs(beta)) == [0] * 28 + [2, 2]


def test_sparse_share_sets_the_fraction_of_tau2_in_sparse_entries():
    rng, component = np.random.default_rng(0), SparsePlusDense(tau2=2, sparse_share=0.25)
    squares = np.sort([component.draw(rng, 2000) ** 2 for _ in range(200)]).mean(axis=0)
    assert (squares.sum(), squares[-3:].sum()) == pytest.approx((2, 0.5), rel=0.03)


def test_count_above_p_raises_input_error():
    with pytest.raises(dr.InputError, match="count must be at most p = 4, got 5"):
        SparsePlusDense(tau2=1, count=5).draw(np.random.default_rng(0), 4)
