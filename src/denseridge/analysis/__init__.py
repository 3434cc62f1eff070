"""Summaries, tests, tables, plots and reports of result cubes.

Importing `denseridge.analysis.accessor` registers `cube.dr`.
"""
