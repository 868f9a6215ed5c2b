# The design of results/recorded/main, which `make record` measures.
preset: survey
run: main
stages: [cramming, support, law, proofs]
include:
  # The paper's search, the cells, copying, the knobs and the census, as they were measured.
  - results/recorded/frozen
  # Each of these has its design in config/record/.
  - results/recorded/parts/adam
  - results/recorded/parts/billion
  - results/recorded/parts/billion-support
  - results/recorded/parts/more-books
  - results/recorded/parts/norms
  - results/recorded/parts/rates
  # The paper's search with more vectors: m-n-first target-targets. No two points share a target.
  # The lengths lie about 5% and 15% on each side of the published n50, which is 102.7 and 194.8.
  # A fifth length, about 25% above it, was added after the first trials at the other four.
  - results/recorded/paper-search/2-88-24-4
  - results/recorded/paper-search/2-98-28-4
  - results/recorded/paper-search/2-108-32-2
  - results/recorded/paper-search/2-108-34-2
  - results/recorded/paper-search/2-118-36-2
  - results/recorded/paper-search/2-118-38-2
  - results/recorded/paper-search/2-128-56-2
  - results/recorded/paper-search/2-128-58-2
  - results/recorded/paper-search/4-165-40-2
  - results/recorded/paper-search/4-165-42-2
  - results/recorded/paper-search/4-185-44-2
  - results/recorded/paper-search/4-185-46-2
  - results/recorded/paper-search/4-205-48-2
  - results/recorded/paper-search/4-205-50-2
  - results/recorded/paper-search/4-225-52-2
  - results/recorded/paper-search/4-225-54-2
  - results/recorded/paper-search/4-245-60-2
  - results/recorded/paper-search/4-245-62-2

models: [pythia-160m, pythia-14m, pythia-70m, pythia-410m, smollm2-135m, gpt2]
sources:
  - pg19-excerpts
  - {name: words, label: random words, kind: words, manifest: config/manifests/words.tsv}
  - random
  - prose
  # The targets of `random`. Under a name of their own, they stay out of its lines and slopes.
  - {name: many, label: "random tokens, large m", kind: random}

cramming:
  searches: [grow]
  decoding: [{dtype: float32}]
  targets: 4
  targets_per_job: 12
  m: [1]
  parts:
    # The claims.
    - {models: [pythia-14m], sources: [pg19-excerpts, random], m: [1, 2, 3, 4, 5], targets: 24}
    - {models: [pythia-70m], sources: [pg19-excerpts, random], m: [1, 2, 3], targets: 12}
    - {models: [pythia-160m], sources: [pg19-excerpts], targets: 8}
    - {models: [pythia-160m], sources: [pg19-excerpts], m: [2, 3]}
    - {models: [pythia-160m], sources: [random], m: [1, 2, 3], targets: 8}
    - {models: [pythia-160m], sources: [words]}
    - {models: [smollm2-135m, gpt2], sources: [pg19-excerpts, random], targets: 8}
    # Witnesses of prose that can be shipped.
    - {models: [pythia-14m, pythia-70m], sources: [prose], targets: 12}
    - {models: [pythia-160m, smollm2-135m, gpt2], sources: [prose]}
    # A second of the paper's models.
    - {models: [pythia-410m], sources: [pg19-excerpts], targets: 6}
    # What precision and sampling cost.
    - models: [pythia-70m]
      sources: [prose]
      targets: 12
      decoding: [{dtype: auto}, {dtype: auto, temperature: 0.7}]
    - models: [pythia-160m, smollm2-135m]
      sources: [prose]
      decoding: [{dtype: auto}, {dtype: auto, temperature: 0.7}]
    # Where the linear regime ends.
    - {models: [pythia-14m], sources: [many], m: [1, 2, 4, 8, 16, 32, 64], targets: 12}

law: {bits: [], free: []}
figures: {formats: [pdf]}
