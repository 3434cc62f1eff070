"""Simulation on the real predictors of a panel."""
