# The paper's smallest model and its full search recipe, in hours on a CPU.
stages: [cramming, support, cells]
models: [pythia-160m]
sources: [pg19]

cramming:
  decoding: [{dtype: float32}]
  targets: 5
  m: [1]
  lengths:
    paper: [64, 88, 112]
    tuned: [128, 178, 240]

cells:
  points: 200000
  shards: 2
  sampled_tokens: 700
  points_per_token: 128
