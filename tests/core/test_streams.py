import numpy as np
import pytest

from denseridge.core.streams import ResettableGenerator, Streams, create_hashed_generator


@pytest.mark.parametrize("seed", [0, 7, 2**32, 2**64 - 1])
@pytest.mark.parametrize(("trial_index", "slot"), [(0, "errors"), (2**32 - 1, "τ")])
def test_stream_and_its_children_match_seed_sequence(seed, trial_index, slot):
    sequence = np.random.SeedSequence(seed, spawn_key=(trial_index, *slot.encode()))
    actual, expected = Streams(seed, trial_index)(slot), np.random.default_rng(sequence)
    assert actual.bit_generator.state == expected.bit_generator.state
    for _ in range(2):
        assert actual.spawn(2)[1].random() == expected.spawn(2)[1].random()


def test_each_call_restarts_the_stream():
    streams = Streams(1, 2)
    assert streams("errors").random() == streams("errors").random()
    assert streams("errors").spawn(1)[0].random() == streams("errors").spawn(1)[0].random()


def test_seeds_depend_on_seed_trial_index_and_slot():
    keys = [(1, 2, "a"), (2, 2, "a"), (1, 3, "a"), (1, 2, "b")]
    integers = {Streams(seed, index).integer(slot) for seed, index, slot in keys}
    draws = {create_hashed_generator(s, index, slot.encode()).random() for s, index, slot in keys}
    assert len(integers) == len(draws) == len(keys)
    assert all(0 <= integer < 2**32 for integer in integers)


def test_resettable_generator_matches_a_new_generator_after_draws_and_spawns():
    get_generator = ResettableGenerator("data")
    for streams in (Streams(5, 0), Streams(5, 1)):
        for should_spawn in (False, True, True, False):
            actual = get_generator(streams)
            expected = create_hashed_generator(streams.seed, streams.unit, b"data")
            assert actual.random() == expected.random()
            if should_spawn:
                assert actual.spawn(1)[0].random() == expected.spawn(1)[0].random()
