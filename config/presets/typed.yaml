# Prompts that can be typed, beside soft ones, and the exact count of outputs from one token.
stages: [cramming, support, census]
models: [pythia-14m]
sources: [prose, random]

cramming:
  decoding: [{dtype: float32}]
  targets: 12
  searches: [typed, grow]
  m: {typed: [1, 4, 16, 32], grow: [1, 4]}
