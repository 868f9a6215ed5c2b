$schema: https://json-schema.org/draft/2020-12/schema
description: seqreach's configuration, checked after the defaults and the preset are merged in.

$defs:
  name: &name {type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$(?!\\n)"}
  text: &text {type: string, minLength: 1}
  optional_text: &optional_text {type: [string, "null"], minLength: 1}
  count: &count {type: integer, minimum: 1, maximum: 1000000}
  length: &length {type: integer, minimum: 1, maximum: 4096}
  set: &set {type: array, minItems: 1, maxItems: 1000, uniqueItems: true}
  section: &section {type: object, additionalProperties: false}
  lengths: &lengths
    if: {type: array}
    then: {<<: *set, items: {if: {type: string}, then: {enum: [auto]}, else: *length}}
    else: {enum: [auto]}

<<: *section
properties:
  preset: {enum: [quick, cpu, paper]}
  run: {<<: *name, type: [string, "null"]}
  redraw: *optional_text
  seed: {type: integer, minimum: 0, maximum: 4294967295}
  epsilon: {type: number, minimum: 1.0e-30, maximum: 1.0e+30}
  cache_dir: *optional_text
  stages: {<<: *set, items: {enum: [cramming, support, cells, copying]}}

  models:
    <<: *set
    items:
      <<: *section
      required: [name, path]
      properties:
        name: *name
        path: *text
        revision: *optional_text
        billions: {type: number, exclusiveMinimum: 0}

  sources:
    <<: *set
    items:
      <<: *section
      required: [name]
      properties:
        name: *name
        label: {<<: *text, maxLength: 40}
        kind: {enum: [text, random, words]}
        path: {if: {type: array}, then: {<<: *set, items: *text}, else: *text}
        column: *text
        dataset: *text
        revision: *text
        data_files: *text
        split: *text
        url: {type: string, pattern: "^https?://"}
        sha256: {type: string, pattern: "^[0-9a-f]{64}$"}
        subset: {<<: *count, minimum: 2}
      dependentRequired: {url: [sha256], dataset: [revision]}

  cramming:
    <<: *section
    properties:
      targets: {<<: *count, maximum: 10000}
      m: {<<: *set, items: {<<: *count, maximum: 256}}
      searches: {<<: *set, items: {enum: [paper, tuned]}}
      steps: {<<: *section, properties: {paper: *count, tuned: *count}}
      lengths:
        if: {type: object}
        then: {<<: *section, properties: {paper: *lengths, tuned: *lengths}}
        else: *lengths
      auto:
        <<: *section
        properties:
          cells: {type: integer, minimum: 2, maximum: 50}
          spread: {type: number, exclusiveMinimum: 1, maximum: 100}
          pilot_targets: *count
      first_token: {enum: [predicted, given]}
      autocast: {enum: [none, bf16, fp16]}

  support:
    <<: *section
    properties:
      prompts:
        <<: *set
        items:
          <<: *section
          required: [length, count]
          properties: {length: {<<: *length, minimum: 4}, count: {<<: *count, minimum: 2}}
      angle_states: {<<: *count, minimum: 2}

  cells:
    <<: *section
    properties:
      rule: {enum: [argmax, nearest]}
      points: {type: integer, minimum: 1000, maximum: 1000000000000}
      shards: {<<: *count, maximum: 1000}
      sampled_tokens: {<<: *count, minimum: 2}
      points_per_token: {<<: *count, minimum: 16, maximum: 65536}
      floor: {type: number, minimum: -700, exclusiveMaximum: 0}
      plane: {<<: *set, minItems: 3, maxItems: 3, items: {<<: *text, maxLength: 1000}}

  copying:
    <<: *section
    properties:
      vocabulary: {enum: [first_rows, letters]}
      min_length: *length
      max_length: *length
      learning_rate: {type: number, exclusiveMinimum: 0}
      weight_decay: {type: number, minimum: 0}
      warmup_steps: {type: integer, minimum: 0}
      steps: *count
      rows: *count
      row_tokens: {<<: *count, type: [integer, "null"]}
      check_every: *count
      check_strings: *count
      lengths: {<<: *set, items: *count}
      strings: *count

  compute:
    <<: *section
    properties:
      device: {enum: [auto, cpu, cuda]}
      threads: *count
      batch_tokens: {<<: *count, type: [integer, "null"]}

  cluster:
    <<: *section
    properties:
      account: *optional_text
      partition: *optional_text
      gpu_partition: *optional_text
      gpu_model: *optional_text
      max_runtime: *count
