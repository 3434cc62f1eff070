# submitit on SLURM. A job is signalled before its time limit, stores its work and is requeued;
# it then computes only what is missing.
defaults:
  - submitit_slurm

timeout_min: 60
cpus_per_task: 2
signal_delay_s: 30
max_num_timeout: 100
