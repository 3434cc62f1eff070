"""Tests of the values that a design shares between estimators, and of its private caches."""

import numpy as np
import pytest

import denseridge as dr


@pytest.fixture
def design():
    return dr.Design(np.random.default_rng(0).normal(size=(20, 6)))


def test_shared_arrays_and_folds_are_read_only(design):
    folds, components = design.folds(4), design.components(2)
    arrays = [design.X, design.centred, design.mean, design.variances, *vars(components).values()]
    arrays += [folds[0].train, folds[0].test, *design.cached("pair", lambda: (np.ones(2),) * 2)]
    assert not any(array.flags.writeable for array in arrays)
    with pytest.raises(TypeError):
        folds[0] = folds[1]
    with pytest.raises(AttributeError):
        folds[0].train = folds[1].train


def test_cache_owners_share_factorisations_but_not_cached_values(design):
    first, second = design.with_cache_owner("first"), design.with_cache_owner("second")
    assert [d.cached("key", lambda d=d: id(d)) for d in (first, second)] == [id(first), id(second)]
    assert design.with_cache_owner("first").cached("key", list) == id(first)
    assert first.cached(("components", 2), list) == []
    assert first.components(2) is second.components(2) is design.components(2)
    assert [d.standardised().cached(0, lambda d=d: d) for d in (first, second)] == [first, second]
    assert first.mean is design.mean
    first.seed = 7
    assert design.seed == design.with_cache_owner("first").seed == 0
