"""Tests that unchanged versions give unchanged numbers, which extending a stored study needs."""

import pytest
from pins import components

STORED_PINS = components.read_pins()
UPDATE_HINT = "Run: python tests/pins/components.py"
# Other processors and libraries round differently. A change of algorithm exceeds this by far.
TOLERANCE = 1e-7


@pytest.fixture(scope="module")
def current_pins(tmp_path_factory):
    return components.compute_pins(tmp_path_factory.mktemp("pins"))


def test_every_component_has_a_pin(current_pins):
    assert current_pins.keys() == STORED_PINS.keys(), UPDATE_HINT


@pytest.mark.parametrize("label", STORED_PINS)
def test_numbers_change_only_with_a_version(current_pins, label):
    actual, expected = current_pins[label], STORED_PINS[label]
    assert actual["versions"] == expected["versions"], UPDATE_HINT
    assert len(actual["numbers"]) >= 4
    assert actual["numbers"] == pytest.approx(expected["numbers"], rel=TOLERANCE), (
        f"The numbers of {label} changed. Revert the change, or increment the version."
    )
