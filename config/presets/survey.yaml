# Whole curves for any list of models, from the growing search alone, beside their bounds.
stages: [cramming, support, cells]
models: [pythia-14m]
sources: [prose, random]

cramming:
  searches: [grow]

support:
  prompts:
    - {length: 4, count: 7000}
    - {length: 16, count: 2700}
    - {length: 128, count: 280}
    - {length: 1024, count: 20}

cells:
  points: 200000
  shards: 2
  sampled_tokens: 700
  points_per_token: 128
