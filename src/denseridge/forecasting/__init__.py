"""Forecasts: backtests, their models and evaluation, the outlook and the diagnosis."""
