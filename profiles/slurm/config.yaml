# The account, partitions and GPU model are set under `cluster` in the workflow's config.
executor: slurm
jobs: 100 # submitted at a time
resources:
  gpu: 32 # in use at a time
local-cores: 2
max-jobs-per-timespan: 60/1m
retries: 3 # each asks for more memory and time, and resumes saved progress
keep-going: true
slurm-requeue: true
latency-wait: 60
