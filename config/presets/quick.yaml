# Every stage on a small model, in minutes on a laptop. Only `grow` has its full steps.
models: [pythia-14m]
sources: [prose, random]

cramming:
  decoding: [{dtype: float32}]
  targets: 12
  searches: [grow, paper]
  m: {grow: [1, 2, 3, 4, 5], paper: [1], tuned: [1, 2, 3]}
  steps: {paper: 400, tuned: 200}
  auto: {cells: 4, spread: 2.0, pilot_targets: 2}

support:
  prompts:
    - {length: 16, count: 4000}
    - {length: 128, count: 400}
    - {length: 1024, count: 40}
  angle_states: 8000

cells:
  points: 200000
  shards: 2
  sampled_tokens: 300
  points_per_token: 128

copying:
  vocabulary: letters
  learning_rate: 3.0e-4
  steps: 3000
  rows: 8
  row_tokens: null
  check_every: 200
  check_strings: 32
  lengths: [10, 25, 50, 75, 100, 125, 150, 200, 250, 300, 400, 600, 1000]
  strings: 32
