# Reach against the longest vector that a prompt may have, beside the paper's bound for that radius.
stages: [cramming, law]
models: [pythia-14m]
sources: [random]

cramming:
  decoding: [{dtype: float32}]
  targets: 12
  searches: [grow]
  m: [2]

law: {bits: [], free: [], max_norm: [0.25, 1, 4, 16]}
