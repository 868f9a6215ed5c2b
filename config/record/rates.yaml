# The paper's search with larger steps, on the first four of the books that Adam's sweep has.
# Like Adam and grow there, it is not given the first token.
preset: survey
run: rates
stages: [cramming]
models: [pythia-70m]
sources: [pg19-excerpts]

cramming:
  searches:
    - {name: paper-0.01, base: paper, learning_rate: 0.01}
    - {name: paper-0.1, base: paper, learning_rate: 0.1}
    - {name: paper-1, base: paper, learning_rate: 1}
  decoding: [{dtype: float32}]
  m: [1]
  targets: 4
  # A rate that still reaches half the books at its longest length gets one more, half as long again.
  # We then added 44 and 66, to halve the gap in which each rate's curve falls.
  lengths:
    paper-0.01: [24, 36, 44, 54]
    paper-0.1: [24, 36, 54, 66, 81]
    paper-1: [24, 36, 54, 66, 81]
