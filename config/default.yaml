# The paper's settings. A preset overrides these, and your own config overrides the preset.
# Every key is described in docs/configuration.md.
preset: quick
run: null
redraw: null
seed: 0
epsilon: 0.0009765625 # 2^-10
cache_dir: null

stages: [cramming, support, cells, copying]
models: [pythia-160m]
sources: [pg19, words, random]

cramming:
  targets: 20
  m: [1, 2, 3, 4, 5]
  searches: [paper, tuned]
  steps: {paper: 3000, tuned: 1000}
  lengths: auto
  auto: {cells: 7, spread: 1.6, pilot_targets: 2}
  first_token: predicted
  autocast: none

support:
  prompts:
    - {length: 1024, count: 10000}
  angle_states: 20000

cells:
  rule: argmax
  points: 50000000
  shards: 10
  sampled_tokens: 2000
  points_per_token: 512
  floor: -60
  plane:
    - The tide turned just before dawn, and
    - "def area(radius):"
    - Add two eggs and a cup of

copying:
  vocabulary: first_rows
  min_length: 5
  max_length: 50
  learning_rate: 1.0e-5
  weight_decay: 0.1
  warmup_steps: 100
  steps: 10000
  rows: 2
  row_tokens: 2048
  check_every: 500
  check_strings: 12
  lengths: [10, 25, 50, 75, 100, 125, 150, 200, 250, 300, 400, 500, 600, 700, 800, 900, 1000]
  strings: 100

# Nothing below decides a result, so changing it reruns nothing.
compute:
  device: auto
  threads: 1
  batch_tokens: null

cluster:
  account: null
  partition: null
  gpu_partition: null
  gpu_model: null
  max_runtime: 1440
