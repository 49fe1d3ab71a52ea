"""Learning rate, weight decay and seeds as axes of one program, chosen on validation speakers.

Usage: python experiments/sweep.py CORPUS
"""

import sys

import serjax

serjax.configure()

results = serjax.sweep(
    serjax.extract(serjax.load_corpus(sys.argv[1])),
    learner=serjax.Ensemble(),
    normalizers=[serjax.CSHE(), serjax.ZScore()],
    learning_rates=[3e-4, 1e-3, 3e-3],
    weight_decays=[1e-4, 1.0],
    folds=2,
    seeds=2,
)
print(results.details["validation"]().to_string(index=False), end="\n\n")
print(serjax.format_results(results))
