"""The ensemble study of Shih, Chen and Wu. Copy this file and change it.

Usage: python experiments/ensemble.py CORPUS [OUT]
"""

import sys

import serjax

serjax.configure()  # Use every core, and keep compiled programs.

corpus = serjax.load_corpus(sys.argv[1])  # For CREMA-D's voice labels, add labels="voice".
dataset = serjax.extract(corpus, "is09")
results = serjax.ensemble_study(
    dataset,
    test_speakers=None,  # The corpus's own split, or five folds. Or name speakers: "1051-1091".
    seeds=5,
    training=serjax.Training(hidden=30, epochs=30),
)
print(serjax.format_results(results))
if len(sys.argv) > 2:
    serjax.save_results(results, sys.argv[2])
