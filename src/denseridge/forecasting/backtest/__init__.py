"""Forecasts from past and current origins, each using only the data known at that origin."""
