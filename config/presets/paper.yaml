# The paper's size: all eleven of its models. It needs GPUs.
models:
  - pythia-160m
  - pythia-410m
  - pythia-1b
  - pythia-1.4b
  - pythia-2.8b
  - qwen2.5-0.5b
  - qwen2.5-1.5b
  - llama-3.2-1b
  - llama-3.2-3b
  - gemma-3-270m
  - gemma-3-1b

cramming:
  decoding: [{dtype: float32}]
  searches: [paper, grow]
  first_token: {paper: given} # as in the authors' code

support:
  prompts:
    - {length: 1024, count: 10000}
