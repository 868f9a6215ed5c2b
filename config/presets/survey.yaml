# Whole curves for any list of models, from the growing search alone, beside their bounds.
stages: [cramming, support, cells]
models: [pythia-14m]
sources: [prose, random]

cramming:
  searches: [grow]

cells:
  points: 200000
  shards: 2
  sampled_tokens: 700
  points_per_token: 128
