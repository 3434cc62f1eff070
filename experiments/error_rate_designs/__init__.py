"""The designs of error_rates.py. The `ROWS` of each module maps names to measurements."""
