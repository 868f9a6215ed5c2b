# A third of the paper's models. A step costs seven times one on Pythia-160M, and the reach is
# longer too, so the search has a third of its usual steps.
preset: survey
run: billion
stages: [cramming]
models:
  - {name: pythia-1b, path: EleutherAI/pythia-1b, revision: f73d7dcc545c8bd326d8559c8ef84ffe92fea6b2, billions: 1}
sources: [pg19-excerpts]

cramming:
  searches: [{name: grow-100, base: grow, steps: 100}]
  decoding: [{dtype: float32}]
  m: [1]
  targets: 4
  targets_per_job: 1
