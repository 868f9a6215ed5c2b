# Snakemake loads this by itself, and its keys replace those of any --profile.

# A measurement's path hashes what decides it, and the analysis depends on files of its settings.
# So an edited rule or a new conda environment has no reason to throw results away.
rerun-triggers: [mtime]
# Every output is written whole or not at all, so one that exists after an interruption is kept.
ignore-incomplete: true
rerun-incomplete: true # do not wait for the cluster jobs of an earlier run
keep-going: true # one broken model does not stop the others
show-failed-logs: true
scheduler: greedy
