"""Evaluation of backtests: scores, significance tests, intervals, tables and plots."""
