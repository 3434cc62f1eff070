"""Data-generating processes, composed of small validated components."""
