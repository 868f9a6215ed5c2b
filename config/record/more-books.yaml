# The seventh and eighth books on Pythia-410M. The record's own config has the first six.
preset: survey
run: more-books
stages: [cramming]
models: [pythia-410m]
sources: [pg19-excerpts]

cramming:
  searches: [grow]
  decoding: [{dtype: float32}]
  m: [1]
  first_target: 6
  targets: 2
  targets_per_job: 2
