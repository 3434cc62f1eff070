"""Run a `StudySpec` into a study directory: jobs, sweeps, verification and replay."""
