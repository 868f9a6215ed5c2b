# The paper's search at m = 2 and 4, with the settings of results/recorded/frozen at m = 1.
# `make paper-search` measures its points, and config/record.yaml lists them.
preset: paper
stages: [cramming]
models: [{name: pythia-160m, path: EleutherAI/pythia-160m, revision: 50f5173d932e8e61f858120bcb800b97af589f46}]
sources: [{name: words, label: random words, kind: words, manifest: config/manifests/words.tsv}]

cramming:
  searches: [paper]
  decoding: [{dtype: float32}]
  first_token: {paper: given}
