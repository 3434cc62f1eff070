"""Run the fits of a study in this process, in supervised worker processes, or on Dask.

`work_items` describes the fits to compute, `task_queue` divides them into tasks, and `task` runs
one task. `executor` selects where tasks run: in this process, in a `pool` of workers (each a
`process`), or on a cluster through `dask_backend`.
"""
