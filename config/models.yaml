# Models that `models:` can name. `billions` is the nominal size, for cost estimates before any
# download. Without a revision, the first fetch records the commit that `main` points to.
- name: pythia-14m
  path: EleutherAI/pythia-14m
  revision: cf967c0a9a04383db6f7b1108d86b2962634b4ac
  billions: 0.014
- name: pythia-70m
  path: EleutherAI/pythia-70m
  revision: a39f36b100fe8a5377810d56c3f4789b9c53ac42
  billions: 0.07
- name: pythia-160m
  path: EleutherAI/pythia-160m
  revision: 50f5173d932e8e61f858120bcb800b97af589f46
  billions: 0.16
- name: pythia-410m
  path: EleutherAI/pythia-410m
  revision: 9879c9b5f8bea9051dcb0e68dff21493d67e9d4f
  billions: 0.41
- name: pythia-1b
  path: EleutherAI/pythia-1b
  revision: f73d7dcc545c8bd326d8559c8ef84ffe92fea6b2
  billions: 1
- name: pythia-1.4b
  path: EleutherAI/pythia-1.4b
  billions: 1.4
- name: pythia-2.8b
  path: EleutherAI/pythia-2.8b
  billions: 2.8
- name: qwen2.5-0.5b
  path: Qwen/Qwen2.5-0.5B
  billions: 0.5
- name: qwen2.5-1.5b
  path: Qwen/Qwen2.5-1.5B
  billions: 1.5
- name: llama-3.2-1b
  path: meta-llama/Llama-3.2-1B
  billions: 1
- name: llama-3.2-3b
  path: meta-llama/Llama-3.2-3B
  billions: 3
- name: gemma-3-270m
  path: google/gemma-3-270m
  billions: 0.27
- name: gemma-3-1b
  path: google/gemma-3-1b-pt
  billions: 1
- name: smollm2-135m
  path: HuggingFaceTB/SmolLM2-135M
  revision: 93efa2f097d58c2a74874c7e644dbc9b0cee75a2
  billions: 0.135
- name: gpt2
  path: openai-community/gpt2
  revision: 607a30d783dfa663caf39e06633721c8d4cfcd7e
  billions: 0.124
- name: distilgpt2
  path: distilbert/distilgpt2
  revision: 2290a62682d06624634c1f46a6ad5be0f47f38aa
  billions: 0.082
