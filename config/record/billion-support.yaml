# The hidden states of Pythia-1B, from which its bounds are made.
preset: survey
run: billion-support
stages: [support]
models: [pythia-1b]
