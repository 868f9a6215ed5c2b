# The shapes of the paper's models, under the keys of config.json, for estimates before a download.
EleutherAI/pythia-160m:
  model_type: gpt_neox
  num_hidden_layers: 12
  hidden_size: 768
  intermediate_size: 3072
  num_attention_heads: 12
  vocab_size: 50304
EleutherAI/pythia-410m:
  model_type: gpt_neox
  num_hidden_layers: 24
  hidden_size: 1024
  intermediate_size: 4096
  num_attention_heads: 16
  vocab_size: 50304
EleutherAI/pythia-1b:
  model_type: gpt_neox
  num_hidden_layers: 16
  hidden_size: 2048
  intermediate_size: 8192
  num_attention_heads: 8
  vocab_size: 50304
EleutherAI/pythia-1.4b:
  model_type: gpt_neox
  num_hidden_layers: 24
  hidden_size: 2048
  intermediate_size: 8192
  num_attention_heads: 16
  vocab_size: 50304
EleutherAI/pythia-2.8b:
  model_type: gpt_neox
  num_hidden_layers: 32
  hidden_size: 2560
  intermediate_size: 10240
  num_attention_heads: 32
  vocab_size: 50304
Qwen/Qwen2.5-0.5B:
  model_type: qwen2
  num_hidden_layers: 24
  hidden_size: 896
  intermediate_size: 4864
  num_attention_heads: 14
  num_key_value_heads: 2
  vocab_size: 151936
  tie_word_embeddings: true
Qwen/Qwen2.5-1.5B:
  model_type: qwen2
  num_hidden_layers: 28
  hidden_size: 1536
  intermediate_size: 8960
  num_attention_heads: 12
  num_key_value_heads: 2
  vocab_size: 151936
  tie_word_embeddings: true
meta-llama/Llama-3.2-1B:
  model_type: llama
  num_hidden_layers: 16
  hidden_size: 2048
  intermediate_size: 8192
  num_attention_heads: 32
  num_key_value_heads: 8
  vocab_size: 128256
  tie_word_embeddings: true
meta-llama/Llama-3.2-3B:
  model_type: llama
  num_hidden_layers: 28
  hidden_size: 3072
  intermediate_size: 8192
  num_attention_heads: 24
  num_key_value_heads: 8
  vocab_size: 128256
  tie_word_embeddings: true
google/gemma-3-270m:
  model_type: gemma3_text
  num_hidden_layers: 18
  hidden_size: 640
  intermediate_size: 2048
  num_attention_heads: 4
  num_key_value_heads: 1
  head_dim: 256
  vocab_size: 262144
  tie_word_embeddings: true
google/gemma-3-1b-pt:
  model_type: gemma3_text
  num_hidden_layers: 26
  hidden_size: 1152
  intermediate_size: 6912
  num_attention_heads: 4
  num_key_value_heads: 1
  head_dim: 256
  vocab_size: 262144
  tie_word_embeddings: true
