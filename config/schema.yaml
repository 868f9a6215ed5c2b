# Written by `make docs` from the settings classes.
$defs:
  Auto:
    additionalProperties: false
    properties:
      cells:
        default: 7
        description: With `auto` lengths, how many are tried for each curve
        ge: 2
        le: 50
        maximum: 1000000
        minimum: 1
        title: Cells
        type: integer
      spread:
        default: 1.6
        description: Those lengths lie within this factor of the pilot's result
        exclusiveMinimum: 0
        gt: 1
        le: 100
        title: Spread
        type: number
      pilot_targets:
        default: 2
        description: Targets that the pilot tries
        maximum: 1000000
        minimum: 1
        title: Pilot Targets
        type: integer
    title: Auto
    type: object
  Cells:
    additionalProperties: false
    properties:
      rule:
        default: argmax
        description: '`nearest` gives a point to the nearest output row, as the released
          code does'
        enum:
        - argmax
        - nearest
        title: Rule
        type: string
      points:
        default: 50000000
        description: How many points are drawn to count the cells
        maximum: 1000000000000
        minimum: 1000
        title: Points
        type: integer
      shards:
        default: 10
        description: How many jobs share those points
        le: 1000
        maximum: 1000000
        minimum: 1
        title: Shards
        type: integer
      sampled_tokens:
        default: 2000
        description: How many cells are measured by importance sampling
        ge: 2
        maximum: 1000000
        minimum: 1
        title: Sampled Tokens
        type: integer
      points_per_token:
        default: 512
        description: The points for each of those cells
        ge: 16
        le: 65536
        maximum: 1000000
        minimum: 1
        title: Points Per Token
        type: integer
      floor:
        default: -60
        description: The least `ln p` of a cell. A change needs no new measurement.
        exclusiveMaximum: 0
        minimum: -700
        title: Floor
        type: number
      plane:
        default:
        - The tide turned just before dawn, and
        - 'def area(radius):'
        - Add two eggs and a cup of
        description: The three prompts of Figure 1
        items:
          maxLength: 1000
          minLength: 1
          type: string
        maxItems: 3
        minItems: 3
        title: Plane
        type: array
    title: Cells
    type: object
  Census:
    additionalProperties: false
    properties:
      length:
        default: 8
        description: Tokens decoded from each prompt
        le: 256
        maximum: 1000000
        minimum: 1
        title: Length
        type: integer
    title: Census
    type: object
  Cluster:
    additionalProperties: false
    properties:
      account:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        description: SLURM's account
        title: Account
      partition:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        description: SLURM's partition
        title: Partition
      gpu_partition:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        description: The partition of jobs with a GPU
        title: Gpu Partition
      gpu_model:
        anyOf:
        - pattern: ^[A-Za-z0-9][A-Za-z0-9_.-]*$
          type: string
        - type: 'null'
        default: null
        description: The GPU type to ask for
        title: Gpu Model
      max_runtime:
        default: 1440
        description: The most minutes that a measurement asks for
        maximum: 1000000
        minimum: 1
        title: Max Runtime
        type: integer
    title: Cluster
    type: object
  Compute:
    additionalProperties: false
    properties:
      device:
        default: auto
        description: '`auto` takes GPUs if the machine has them or the run is on a
          cluster'
        enum:
        - auto
        - cpu
        - cuda
        title: Device
        type: string
      threads:
        default: 1
        description: A measurement's threads
        maximum: 1000000
        minimum: 1
        title: Threads
        type: integer
      batch_tokens:
        anyOf:
        - maximum: 1000000
          minimum: 1
          type: integer
        - type: 'null'
        default: null
        description: 'Tokens a batch of a search: 512 on a CPU and 16,384 on a GPU
          if absent'
        title: Batch Tokens
    title: Compute
    type: object
  Copying:
    additionalProperties: false
    properties:
      vocabulary:
        default: first_rows
        description: 'The symbols'' first embeddings: the model''s `first_rows`, as
          in the authors'' code, or those of its `letters`'
        enum:
        - first_rows
        - letters
        title: Vocabulary
        type: string
      min_length:
        default: 5
        description: The shortest training string
        le: 4096
        maximum: 1000000
        minimum: 1
        title: Min Length
        type: integer
      max_length:
        default: 50
        description: The longest training string
        le: 4096
        maximum: 1000000
        minimum: 1
        title: Max Length
        type: integer
      learning_rate:
        default: 1.0e-05
        description: AdamW's rate after the warm-up
        exclusiveMinimum: 0
        title: Learning Rate
        type: number
      weight_decay:
        default: 0.1
        description: AdamW's weight decay
        minimum: 0
        title: Weight Decay
        type: number
      warmup_steps:
        default: 100
        description: After them the rate falls linearly
        minimum: 0
        title: Warmup Steps
        type: integer
      steps:
        default: 10000
        description: The most training steps
        maximum: 1000000
        minimum: 1
        title: Steps
        type: integer
      rows:
        default: 2
        description: Rows in a batch
        maximum: 1000000
        minimum: 1
        title: Rows
        type: integer
      row_tokens:
        anyOf:
        - maximum: 1000000
          minimum: 1
          type: integer
        - type: 'null'
        default: 2048
        description: Strings are packed into rows of this many tokens, or not if `null`
        title: Row Tokens
      check_every:
        default: 500
        description: Steps between the checks that stop training
        maximum: 1000000
        minimum: 1
        title: Check Every
        type: integer
      check_strings:
        default: 12
        description: Strings that a check must all copy
        maximum: 1000000
        minimum: 1
        title: Check Strings
        type: integer
      lengths:
        default:
        - 10
        - 25
        - 50
        - 75
        - 100
        - 125
        - 150
        - 200
        - 250
        - 300
        - 400
        - 500
        - 600
        - 700
        - 800
        - 900
        - 1000
        description: The lengths to test. A change needs no new training.
        items:
          maximum: 1000000
          minimum: 1
          type: integer
        maxItems: 1000
        minItems: 1
        title: Lengths
        type: array
      strings:
        default: 100
        description: Strings to test at each length
        maximum: 1000000
        minimum: 1
        title: Strings
        type: integer
    title: Copying
    type: object
  Cramming:
    additionalProperties: false
    properties:
      before:
        default: ''
        description: Text before the prompt
        title: Before
        type: string
      after:
        default: ''
        description: Text between the prompt and the target
        title: After
        type: string
      chat:
        anyOf:
        - type: boolean
        - type: string
        default: false
        description: Put the prompt, `before` and `after` in a user's turn of the
          chat template. Give `true`, or a system message.
        title: Chat
      prompt_first:
        default: false
        description: Put the prompt before everything else, as PEFT does
        title: Prompt First
        type: boolean
      bits:
        anyOf:
        - le: 16
          maximum: 1000000
          minimum: 1
          type: integer
        - type: 'null'
        default: null
        description: Keep each coordinate of a prompt on a grid of 2^bits levels
        title: Bits
      free:
        anyOf:
        - maximum: 1000000
          minimum: 1
          type: integer
        - type: 'null'
        default: null
        description: Move only this many of a prompt's `m·d` coordinates
        title: Free
      max_norm:
        anyOf:
        - exclusiveMinimum: 0
          le: 1000000000.0
          type: number
        - type: 'null'
        default: null
        description: The largest norm of a prompt's vectors, where the median token's
          is 1
        title: Max Norm
      targets:
        default: 20
        description: The number of targets in each curve
        le: 10000
        maximum: 1000000
        minimum: 1
        title: Targets
        type: integer
      first_target:
        default: 0
        description: The number of the first target, to [measure in pieces](../docs/outputs.md#extending-a-run)
        le: 10000
        minimum: 0
        title: First Target
        type: integer
      m:
        anyOf:
        - items:
            le: 256
            maximum: 1000000
            minimum: 1
            type: integer
          maxItems: 1000
          minItems: 1
          type: array
        - additionalProperties:
            items:
              le: 256
              maximum: 1000000
              minimum: 1
              type: integer
            maxItems: 1000
            minItems: 1
            type: array
          type: object
        default:
        - 1
        - 2
        - 3
        - 4
        - 5
        description: The numbers of vectors to try
        title: M
      searches:
        default:
        - name: paper
          base: null
          class: null
        - name: tuned
          base: null
          class: null
        description: Names of [searches, or variants of them](../docs/own-search.md)
        items:
          $ref: '#/$defs/Variant'
        maxItems: 1000
        minItems: 1
        title: Searches
        type: array
      decoding:
        default:
        - dtype: auto
          temperature: null
        description: '[How the model is run](../docs/search.md#dtypes-and-sampling):
          each entry has a `dtype`, and may have a `temperature`'
        items:
          $ref: '#/$defs/Decoding'
        maxItems: 1000
        minItems: 1
        title: Decoding
        type: array
      steps:
        additionalProperties:
          anyOf:
          - const: auto
            type: string
          - maximum: 1000000
            minimum: 1
            type: integer
        default: {}
        description: 'Step limits, as in `{grow: 600}`. A growing search also takes
          `auto`.'
        title: Steps
        type: object
      lengths:
        anyOf:
        - const: auto
          type: string
        - items:
            anyOf:
            - le: 4096
              maximum: 1000000
              minimum: 1
              type: integer
            - const: auto
              type: string
          maxItems: 1000
          minItems: 1
          type: array
        - additionalProperties:
            anyOf:
            - const: auto
              type: string
            - items:
                anyOf:
                - le: 4096
                  maximum: 1000000
                  minimum: 1
                  type: integer
                - const: auto
                  type: string
              maxItems: 1000
              minItems: 1
              type: array
          type: object
        default: auto
        description: The lengths that a fixed-length search tries. `auto` finds them
          with a pilot, and `[auto, 64]` adds 64 to those.
        title: Lengths
      auto:
        $ref: '#/$defs/Auto'
        default:
          cells: 7
          spread: 1.6
          pilot_targets: 2
      targets_per_job:
        default: 20
        description: How many targets one job of a growing search takes
        maximum: 1000000
        minimum: 1
        title: Targets Per Job
        type: integer
      first_token:
        anyOf:
        - enum:
          - predicted
          - given
          type: string
        - additionalProperties:
            enum:
            - predicted
            - given
            type: string
          type: object
        default: predicted
        description: With `given`, the model gets each target's first token as a cue
        title: First Token
      autocast:
        default: none
        description: '`fp16` or `bf16` runs the steps of a float32 model under autocast'
        enum:
        - none
        - bf16
        - fp16
        title: Autocast
        type: string
      parts:
        default: []
        description: 'The curves to measure, if not all: each part may set `models`,
          `sources`, `m`, `targets` and `decoding`'
        items:
          $ref: '#/$defs/Part'
        title: Parts
        type: array
    title: Cramming
    type: object
  Decoding:
    additionalProperties: false
    properties:
      dtype:
        default: auto
        description: '`auto` is the dtype that the model loads in'
        enum:
        - auto
        - float32
        - bfloat16
        - float16
        title: Dtype
        type: string
      temperature:
        anyOf:
        - exclusiveMinimum: 0
          ge: 0.01
          le: 100
          type: number
        - type: 'null'
        default: null
        description: Greedy decoding if absent
        title: Temperature
    title: Decoding
    type: object
  Figures:
    additionalProperties: false
    properties:
      width:
        default: 7.0
        description: In inches
        exclusiveMinimum: 0
        ge: 2.5
        le: 20
        title: Width
        type: number
      font_size:
        default: 8
        description: In points
        exclusiveMinimum: 0
        ge: 4
        le: 24
        title: Font Size
        type: number
      formats:
        default:
        - pdf
        - png
        description: The report needs `pdf`, so that is always drawn
        items:
          enum:
          - pdf
          - png
          - svg
          type: string
        maxItems: 1000
        minItems: 1
        title: Formats
        type: array
      x_label:
        default: x
        description: What the models' `x` stands for, in `sweep`
        maxLength: 60
        minLength: 1
        title: X Label
        type: string
    title: Figures
    type: object
  Law:
    additionalProperties: false
    properties:
      bits:
        default:
        - 1
        - 2
        - 3
        - 4
        - 8
        description: Grids of 2^bits levels a coordinate
        items:
          le: 16
          maximum: 1000000
          minimum: 1
          type: integer
        title: Bits
        type: array
      free:
        default:
        - 32
        - 64
        - 128
        description: Free coordinates, at most `m·d`
        items:
          maximum: 1000000
          minimum: 1
          type: integer
        title: Free
        type: array
      max_norm:
        default: []
        description: Limits on the norm. With no values for any knob, the stage only
          predicts.
        items:
          exclusiveMinimum: 0
          le: 1000000000.0
          type: number
        title: Max Norm
        type: array
      m:
        default: 2
        description: The number of vectors under every knob
        le: 256
        maximum: 1000000
        minimum: 1
        title: M
        type: integer
      targets:
        default: 12
        description: Uniform targets for each value of a knob
        le: 10000
        maximum: 1000000
        minimum: 1
        title: Targets
        type: integer
      steps:
        default: 300
        description: The steps of `grow` for each of those targets
        maximum: 1000000
        minimum: 1
        title: Steps
        type: integer
    title: Law
    type: object
  ModelEntry:
    additionalProperties: false
    properties:
      name:
        title: Name
        type: string
      x:
        anyOf:
        - type: number
        - type: 'null'
        default: null
        description: Its place in a sweep, such as its size or its training step
        title: X
      path:
        description: A Hub id or a folder, of a model or of a LoRA adapter
        minLength: 1
        title: Path
        type: string
      revision:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        description: A branch, tag or commit
        title: Revision
      billions:
        anyOf:
        - exclusiveMinimum: 0
          type: number
        - type: 'null'
        default: null
        description: Its size, for costs before the download
        title: Billions
      allow_pickle:
        default: false
        description: Read `pytorch_model.bin`, weights only
        title: Allow Pickle
        type: boolean
    required:
    - name
    - path
    title: ModelEntry
    type: object
  Part:
    additionalProperties: false
    description: Some of a run's curves. A key that it leaves out is as in the run.
    properties:
      models:
        anyOf:
        - items:
            type: string
          maxItems: 1000
          minItems: 1
          type: array
        - type: 'null'
        default: null
        title: Models
      sources:
        anyOf:
        - items:
            type: string
          maxItems: 1000
          minItems: 1
          type: array
        - type: 'null'
        default: null
        title: Sources
      m:
        anyOf:
        - items:
            le: 256
            maximum: 1000000
            minimum: 1
            type: integer
          maxItems: 1000
          minItems: 1
          type: array
        - type: 'null'
        default: null
        title: M
      targets:
        anyOf:
        - le: 10000
          maximum: 1000000
          minimum: 1
          type: integer
        - type: 'null'
        default: null
        title: Targets
      decoding:
        anyOf:
        - items:
            $ref: '#/$defs/Decoding'
          maxItems: 1000
          minItems: 1
          type: array
        - type: 'null'
        default: null
        title: Decoding
    title: Part
    type: object
  Prompts:
    additionalProperties: false
    properties:
      length:
        ge: 4
        le: 4096
        maximum: 1000000
        minimum: 1
        title: Length
        type: integer
      count:
        ge: 2
        maximum: 1000000
        minimum: 1
        title: Count
        type: integer
    required:
    - length
    - count
    title: Prompts
    type: object
  Source:
    additionalProperties: false
    properties:
      name:
        title: Name
        type: string
      label:
        anyOf:
        - maxLength: 40
          minLength: 1
          type: string
        - type: 'null'
        default: null
        description: For figures
        title: Label
      kind:
        default: text
        enum:
        - text
        - random
        - words
        title: Kind
        type: string
      subset:
        anyOf:
        - ge: 2
          maximum: 1000000
          minimum: 1
          type: integer
        - type: 'null'
        default: null
        description: Draw from this many ordinary tokens, those with the lowest ids
        title: Subset
      path:
        anyOf:
        - minLength: 1
          type: string
        - items:
            minLength: 1
            type: string
          maxItems: 1000
          minItems: 1
          type: array
        - type: 'null'
        default: null
        description: Files or folders
        title: Path
      column:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        description: The column that holds the text; `text` if absent
        title: Column
      encoding:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: Of files that are not Unicode
        title: Encoding
      whitespace:
        default: collapse
        description: Whether runs of whitespace become one space
        enum:
        - collapse
        - keep
        title: Whitespace
        type: string
      from_start:
        default: false
        description: Take one target a document, from its start
        title: From Start
        type: boolean
      from_middle:
        default: false
        description: Take one target a document, in their order, from its middle sentence
        title: From Middle
        type: boolean
      dataset:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        description: A data set on the Hub
        title: Dataset
      revision:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        title: Revision
      config:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        description: The name of the data set's configuration
        title: Config
      data_files:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        title: Data Files
      split:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        title: Split
      url:
        anyOf:
        - pattern: ^https?://
          type: string
        - type: 'null'
        default: null
        title: Url
      sha256:
        anyOf:
        - pattern: ^[0-9a-f]{64}$
          type: string
        - type: 'null'
        default: null
        title: Sha256
      manifest:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        description: A table of files to download
        title: Manifest
    required:
    - name
    title: Source
    type: object
  Support:
    additionalProperties: false
    properties:
      prompts:
        default:
        - length: 4
          count: 7000
        - length: 16
          count: 2700
        - length: 128
          count: 280
        - length: 1024
          count: 20
        description: Groups of uniform prompts; lengths stop at the context window
        items:
          $ref: '#/$defs/Prompts'
        maxItems: 1000
        minItems: 1
        title: Prompts
        type: array
      angle_states:
        default: 20000
        description: How many states are compared in pairs, for the largest angle
        ge: 2
        maximum: 1000000
        minimum: 1
        title: Angle States
        type: integer
    title: Support
    type: object
  Variant:
    additionalProperties: true
    description: 'A search as the config names it. Further keys are its hyperparameters.


      Reading one imports nothing, so another person''s run folder is safe to open.'
    properties:
      name:
        title: Name
        type: string
      base:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        description: The built-in search that it varies
        title: Base
      class:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        description: '`module:Class` of a search'
        title: Class
    required:
    - name
    title: Variant
    type: object
additionalProperties: false
properties:
  preset:
    default: quick
    description: A file of `config/presets/`
    title: Preset
    type: string
  seed:
    default: 0
    description: Seeds every measurement
    exclusiveMaximum: 4294967296
    minimum: 0
    title: Seed
    type: integer
  epsilon:
    default: 0.0009765625
    description: The bounds' precision. A change needs no new measurement.
    exclusiveMinimum: 0
    ge: 1.0e-30
    le: 1.0e+30
    title: Epsilon
    type: number
  stages:
    default:
    - cramming
    - support
    - cells
    - copying
    description: The stages to run. The others are `census`, `law` and `proofs`.
    items:
      type: string
    title: Stages
    type: array
  figures:
    $ref: '#/$defs/Figures'
    default:
      width: 7.0
      font_size: 8.0
      formats:
      - pdf
      - png
      x_label: x
  cramming:
    $ref: '#/$defs/Cramming'
    default:
      before: ''
      after: ''
      chat: false
      bits: null
      free: null
      targets: 20
      first_target: 0
      m:
      - 1
      - 2
      - 3
      - 4
      - 5
      searches:
      - paper
      - tuned
      decoding:
      - dtype: auto
        temperature: null
      steps: {}
      lengths: auto
      auto:
        cells: 7
        pilot_targets: 2
        spread: 1.6
      targets_per_job: 20
      first_token: predicted
      autocast: none
      parts: []
  support:
    $ref: '#/$defs/Support'
    default:
      prompts:
      - count: 7000
        length: 4
      - count: 2700
        length: 16
      - count: 280
        length: 128
      - count: 20
        length: 1024
      angle_states: 20000
  cells:
    $ref: '#/$defs/Cells'
    default:
      rule: argmax
      points: 50000000
      shards: 10
      sampled_tokens: 2000
      points_per_token: 512
      floor: -60.0
      plane:
      - The tide turned just before dawn, and
      - 'def area(radius):'
      - Add two eggs and a cup of
  copying:
    $ref: '#/$defs/Copying'
    default:
      vocabulary: first_rows
      min_length: 5
      max_length: 50
      learning_rate: 1.0e-05
      weight_decay: 0.1
      warmup_steps: 100
      steps: 10000
      rows: 2
      row_tokens: 2048
      check_every: 500
      check_strings: 12
      lengths:
      - 10
      - 25
      - 50
      - 75
      - 100
      - 125
      - 150
      - 200
      - 250
      - 300
      - 400
      - 500
      - 600
      - 700
      - 800
      - 900
      - 1000
      strings: 100
  census:
    $ref: '#/$defs/Census'
    default:
      length: 8
  law:
    $ref: '#/$defs/Law'
    default:
      bits:
      - 1
      - 2
      - 3
      - 4
      - 8
      free:
      - 32
      - 64
      - 128
      max_norm: []
      m: 2
      targets: 12
      steps: 300
  run:
    anyOf:
    - type: string
    - type: 'null'
    default: null
    description: Results go to `results/<run>/`; the preset's name if absent
    title: Run
  models:
    default:
    - pythia-160m
    description: Names from `config/models.yaml`, or [your own](../docs/inputs.md)
    items:
      $ref: '#/$defs/ModelEntry'
    maxItems: 1000
    minItems: 1
    title: Models
    type: array
  sources:
    default:
    - pg19
    - words
    - random
    description: Names from `config/sources.yaml`, or [your own](../docs/inputs.md)
    items:
      $ref: '#/$defs/Source'
    maxItems: 1000
    minItems: 1
    title: Sources
    type: array
  redraw:
    default: []
    description: Run folders to [redraw from their tables](../docs/outputs.md#redrawing)
    items:
      minLength: 1
      type: string
    title: Redraw
    type: array
  include:
    default: []
    description: Run folders whose tables join this run's own
    items:
      minLength: 1
      type: string
    title: Include
    type: array
  cache_dir:
    anyOf:
    - minLength: 1
      type: string
    - type: 'null'
    default: null
    description: Where downloads go; Hugging Face's cache if absent
    title: Cache Dir
  compute:
    $ref: '#/$defs/Compute'
    default:
      device: auto
      threads: 1
      batch_tokens: null
  cluster:
    $ref: '#/$defs/Cluster'
    default:
      account: null
      partition: null
      gpu_partition: null
      gpu_model: null
      max_runtime: 1440
title: Config
type: object
