defaults:
  - _self_  # first, so that experiments override this file
  - dgp: factor
  - experiment: ???
  - override hydra/job_logging: none

# What is computed
seed: 0
replications: 1000
until: null         # {measure: NAME, se: X}: stop a cell at standard error X or at `replications`
generate: null      # a function that draws the data; replaces dgp
truth: null         # with generate, the true value: a number, a mapping by parameter, or a function
grid: {}            # axes and their values; any setting can use ${grid.NAME}
estimators: []      # names from estimator/, dotted class names, or {use: NAME, KEY: VALUE}
extra: []           # additional estimators, appended to the experiment's
skip: []            # estimators to omit, by name or label
settings: {}        # overrides of estimator configs, as in +settings.drr.cv=10
folds: 5
n_factors: ${oc.select:dgp.factors.count,null}  # null: selected by Bai and Ng's criterion
measures: [losses, optimal_penalty]
analysis: {}        # tables and plots

# Execution; these settings do not affect the results
output: null        # the study directory; null: outputs/<experiment>-<fingerprint>
workers: null       # null: the cores allocated to this process
backend: loky       # local supervised workers, forked or else started through loky; or dask
scheduler: null     # a Dask scheduler's address; null: a local cluster
shard: {index: 0, count: 1}
refresh: []         # estimators to recompute
accept: []          # edited components or upgraded libraries whose stored results are kept
retry: false        # recompute the failed fits
time_limit: null    # timeout for one fit, in seconds
progress: true
stop_early: true    # stop if the first fits all fail

hydra:
  job:
    name: denseridge
    chdir: false
  run:
    dir: .
  output_subdir: null
  sweep:
    dir: outputs/.hydra
    subdir: .
