"""The cross-corpus study of Schuller, Zhang, Weninger and Rigoll. Copy this file and change it.

Usage: python experiments/cross_corpus.py CORPUS CORPUS...
"""

import sys

import serjax

serjax.configure()

datasets = [serjax.extract(serjax.load_corpus(source), default="emo_large") for source in sys.argv[1:]]
results = serjax.cross_corpus_study(
    datasets,
    learners=["svm", "rf", "nb"],  # Also "ridge", "ensemble" and "nb-exact".
    normalizations=["none", "corpus"],  # Also "speaker" and "cshe".
    additions=["weighted-vote"],  # Also "ransac".
)
print(serjax.format_results(results))
# serjax.save_results(results, "runs/cross-corpus") writes the tables, Figure 1 and every prediction.
