# Predicted against measured reach, and reach on coarse grids, few coordinates and small norms.
stages: [cramming, law]
models: [pythia-14m]
sources: [prose, random]

cramming:
  decoding: [{dtype: float32}]
  targets: 10
  searches: [grow]
  m: [1, 2]

law:
  max_norm: [0.25, 1, 4, 16]
