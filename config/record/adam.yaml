# How much of grow's lead is only a larger step: Adam in its window, from the paper's rate up.
preset: survey
run: adam
stages: [cramming]
models: [pythia-70m]
sources: [pg19-excerpts]

cramming:
  searches:
    - {name: adam-0.01, class: "config.record.adam:Adam", learning_rate: 0.01}
    - {name: adam-0.03, class: "config.record.adam:Adam", learning_rate: 0.03}
    - {name: adam-0.1, class: "config.record.adam:Adam", learning_rate: 0.1}
    - {name: adam-0.3, class: "config.record.adam:Adam", learning_rate: 0.3}
    - {name: adam-1, class: "config.record.adam:Adam", learning_rate: 1}
    # Added when the best of the rates above proved to be the largest.
    - {name: adam-3, class: "config.record.adam:Adam", learning_rate: 3}
    - {name: adam-10, class: "config.record.adam:Adam", learning_rate: 10}
  decoding: [{dtype: float32}]
  m: [1]
  targets: 6
