"""A test of whether the signal beyond a panel's factors is dense or sparse."""
