"""The measures that score a regression fit."""
