# Snakemake reads this file first, then --configfile, then --config. README.md has every key.
# A key with no value keeps that of the preset.

preset: # quick, if absent; or survey, typed, law, decoding, proofs, cpu or paper
run: # results go to results/<run>/
stages: # such as [cramming, support]
models: # such as [pythia-70m, {name: ours, path: my-model}]
sources: # such as [random, {name: letters, path: texts/}]
cramming: # such as {targets: 8, m: [1, 2, 3]}
figures: # such as {width: 5.5, formats: [pdf, svg]}
cluster: # such as {account: my-project, gpu_partition: gpu}
