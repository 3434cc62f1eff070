"""Random streams, the trial loop, records and output declarations, for every study type."""
