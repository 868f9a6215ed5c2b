# Reach against the longest vector that a prompt may have.
preset: norms
run: norms
models: [pythia-70m]

cramming: {m: [1], targets: 6}
law: {max_norm: [0.25, 1, 4, 16, 64], m: 1, targets: 6}
