"""Compose and validate configs with Hydra."""
