"""Statistics of a cube's draws, with their standard errors."""
