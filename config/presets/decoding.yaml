# What precision and sampling cost: the same targets under several dtypes and temperatures.
stages: [cramming]
models: [pythia-14m]
sources: [prose, random]

cramming:
  targets: 10
  searches: [grow]
  m: [2]
  decoding:
    - {dtype: float32}
    - {dtype: float16}
    - {dtype: bfloat16}
    - {dtype: float32, temperature: 0.7}
    - {dtype: float32, temperature: 1}
