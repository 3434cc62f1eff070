"""Forecasting methods that need more than a regression on one window."""
