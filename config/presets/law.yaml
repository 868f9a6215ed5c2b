# Predicted against measured reach, and reach under coarse grids and few free coordinates.
stages: [cramming, law]
models: [pythia-14m]
sources: [prose, random]

cramming:
  decoding: [{dtype: float32}]
  targets: 10
  searches: [grow]
  m: [1, 2]
