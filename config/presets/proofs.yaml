# What a model can never emit, and n50 for up to 64 vectors under the ceiling that this gives.
stages: [cramming, support, proofs]
models: [pythia-14m]
sources: [random]

cramming:
  decoding: [{dtype: float32}]
  targets: 8
  targets_per_job: 4
  searches: [grow]
  m: [1, 2, 4, 8, 16, 32, 64]
