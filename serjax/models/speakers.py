"""Equalising speakers at prediction time: by the clips given, or by an enrolment set."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from serjax.errors import InputError, listing
from serjax.features.extract import Dataset
from serjax.models.head import Head

FEWEST_CLIPS_A_SPEAKER = 5


def _check_enough(speakers: np.ndarray, needed: Sequence[str], what: str) -> None:
    if "" in needed:
        raise InputError("some clips have no speaker, so they cannot be equalised. The mode per-clip needs none")
    counts = pd.Series(speakers).value_counts()
    if few := [speaker for speaker in needed if counts.get(speaker, 0) < FEWEST_CLIPS_A_SPEAKER]:
        raise InputError(
            f"equalising a speaker takes at least {FEWEST_CLIPS_A_SPEAKER} {what} that span the emotions, and "
            f"these have fewer: {listing(few)}. The mode per-clip needs none"
        )


def speaker_numbers(dataset: Dataset) -> np.ndarray:
    names, numbers = np.unique(dataset.corpus.speakers, return_inverse=True)
    _check_enough(dataset.corpus.speakers, names.tolist(), "clips")
    return numbers.astype(np.int32)


def enrolled(head: Head, dataset: Dataset, enrolment: Dataset) -> np.ndarray:
    """If neither side names speakers, or the enrolment names just one, it stands for the speaker of every clip."""
    theirs = (
        enrolment.corpus.speakers if "speaker" in enrolment.corpus.clips else np.full(len(enrolment), "the enrolled")
    )
    if "speaker" in dataset.corpus.clips and "speaker" in enrolment.corpus.clips:
        ours = dataset.corpus.speakers
    elif len(set(theirs)) == 1 and len(set(dataset.corpus.clips.get("speaker", [""]))) == 1:
        ours = np.full(len(dataset), theirs[0])
    else:
        raise InputError("with several speakers, both the clips and the enrolment must say who speaks")
    _check_enough(theirs, np.unique(ours).tolist(), "enrolment clips")
    parts = [head.enrolled(dataset.x[ours == name], enrolment.x[theirs == name]) for name in np.unique(ours)]
    return np.concatenate(parts)[np.argsort(np.argsort(ours, kind="stable"))]
