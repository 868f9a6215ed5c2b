# The jobs' environment under `--sdm conda`. Snakemake copies this file elsewhere, so it cannot
# refer to requirements.txt; a test keeps the two in step. The rules add seqreach itself.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - cyclopts==5.10.0
      - datasets==5.2.0
      - filelock==4.7.0
      - huggingface_hub==2.8.0
      - matplotlib==3.11.2
      - numpy==2.4.6
      - openpyxl==3.1.5
      - pandas==3.1.2
      - peft==0.22.0
      - pooch==1.9.0
      - psutil==7.2.2
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - PyYAML==6.0.5
      - safetensors==0.8.0
      - scipy==1.17.1
      - torch==2.13.0
      - tqdm==4.70.2
      - transformers==5.27.1
      - typst==0.15.2
      - webencodings==0.6.1
