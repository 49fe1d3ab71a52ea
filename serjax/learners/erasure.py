"""Whether normalising each speaker would erase the label, as it does where speakers keep to one emotion."""

import numpy as np
import pandas as pd

from serjax.core.data import variance_within_speakers

# The share that is lost where a quarter of the speakers have one class, or where all have three clips.
_MOST_LOST = 0.3


def label_erasure(name: str, speakers: np.ndarray, labels: np.ndarray) -> str:
    """Why no figure that normalises these speakers can be trusted, or nothing.

    What is lost is the share of each class's variance that lies between speakers, averaged over the classes.
    """
    who, what = pd.factorize(speakers)[0], pd.factorize(labels)[0]
    counts = np.zeros((who.max() + 1, what.max() + 1))
    np.add.at(counts, (who, what), 1)
    lost = 1 - variance_within_speakers(counts).mean()
    if lost <= _MOST_LOST:
        return ""
    single = (np.count_nonzero(counts, axis=1) == 1).sum()
    return (
        f"in {name}, {lost:.0%} of the label lies in who speaks ({single} of {len(counts)} speakers have one class "
        "only), and normalising each speaker erases that"
    )


def rating_erasure(name: str, speakers: np.ndarray, ratings: np.ndarray) -> str:
    """The same for a rating, which is NaN where a clip has none."""
    values = pd.Series(ratings, dtype=float)
    between, total = values.groupby(speakers).transform("mean")[values.notna()].var(), values.var()
    if not between > _MOST_LOST * total > 0:
        return ""
    return f"in {name}, {between / total:.0%} of a rating lies in who speaks, and normalising each speaker erases that"


def withheld_for(erasure: str) -> str:
    return f"Figures that normalise speakers are withheld: {erasure}."
