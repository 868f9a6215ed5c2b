# A third of the paper's models. A step costs seven times one on Pythia-160M, and the reach is
# longer too, so the search has a third of its usual steps.
preset: survey
run: billion
stages: [cramming]
models: [pythia-1b]
sources: [pg19-excerpts]

cramming:
  searches: [{name: grow-100, base: grow, steps: 100}]
  decoding: [{dtype: float32}]
  m: [1]
  targets: 4
  targets_per_job: 1
