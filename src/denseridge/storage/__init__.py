"""Store a study's requests and results in its directory, and load them as a cube."""
