"""CREMA-D, with what its listeners heard."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from serjax.corpora.corpus import RATED, VOTES, Corpus
from serjax.corpora.folders import Folder, stem_of
from serjax.corpora.labels import sole_winners
from serjax.corpora.published.naming import published_namings
from serjax.errors import InputError, listing


def crema_d(folder: Folder, labels: str | None) -> Corpus | None:
    if (corpus := published_namings()["crema-d"].recognise(folder)) is None:
        return None
    corpus = replace(corpus, label_sets=("acted", "voice"))
    if labels == "voice":
        return _with_listeners(corpus, folder, labels_too=True)
    with suppress(InputError):  # The acted labels do without the listeners' table.
        return _with_listeners(corpus, folder, labels_too=False)
    return corpus


def _with_listeners(corpus: Corpus, folder: Folder, labels_too: bool) -> Corpus:
    """CREMA-D with what listeners heard in the voice alone: the intensity, and each emotion's share of the votes."""
    path = folder.find("tabulatedVotes.csv") or folder.root.absolute().parent / "processedResults/tabulatedVotes.csv"
    try:
        table = pd.read_csv(path, dtype=str, encoding="utf-8-sig")
        heard = table[table.iloc[:, 0].str.startswith("1")].set_index("fileName")
        heard = heard.reindex([re.sub("_X$", "_XX", stem_of(file)) for file in corpus.clips["file"]])
        votes, intensity = heard[list("ADFHNS")].to_numpy(float), heard.filter(["meanEmoResp"]).astype(float)
    except FileNotFoundError:
        raise InputError(f"{folder.root}: voice labels need processedResults/tabulatedVotes.csv") from None
    except (KeyError, ValueError) as error:
        raise InputError(f"{path}: this is not CREMA-D's table of votes: {error}") from error
    classes = ["anger", "disgust", "fear", "happiness", "neutral", "sadness"]
    ratings = dict(zip(["intensity"], intensity.to_numpy().T))
    ratings |= dict(zip(classes, votes.T / votes.sum(axis=1)))
    clips = corpus.clips.assign(**{RATED + name: values for name, values in ratings.items()})
    corpus = replace(corpus, clips=clips, scales={"intensity": (0, 100), **dict.fromkeys(classes, (0, 1))})
    if not labels_too:
        return corpus
    if np.isnan(votes).any():
        raise InputError(f"{path}: no voice votes for {listing(corpus.clips['file'][np.isnan(votes).any(axis=1)])}")
    winners = sole_winners(votes, classes)
    clips = clips.assign(label=winners, **{VOTES + name: votes[:, at] for at, name in enumerate(classes)})
    note = f"crema-d: labels are what listeners heard. {(winners == '').sum()} clips with tied votes are left out."
    return replace(corpus, clips=clips).take(winners != "").noting(note)
