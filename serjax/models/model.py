"""A trained recogniser, and applying it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import jax
import numpy as np
import pandas as pd

from serjax.core.scoring.calibration import shift_prior
from serjax.corpora.columns import Wanted
from serjax.corpora.corpus import DIMENSIONS, Corpus
from serjax.corpora.ratings import Units
from serjax.errors import InputError, listing
from serjax.features.extract import Dataset, column_names, extract
from serjax.features.extractor import Extractor
from serjax.features.sets import find_extractors, identify_columns
from serjax.features.speech import LEAST_LIKENESS, SpeechCheck
from serjax.learners.rated import find_target
from serjax.learners.targets import Target
from serjax.models.head import Head
from serjax.models.hearing import FEWEST_CLIPS_TO_CACHE, NO_SPEECH, Heard, in_audio, in_dataset
from serjax.models.provenance import Provenance
from serjax.models.pure import pure_function
from serjax.models.recipe import check_modes
from serjax.models.recordings import Source, as_corpus, in_turns, in_windows
from serjax.models.speakers import enrolled, speaker_numbers


@dataclass(frozen=True, eq=False)
class Recognizer:
    """A model from `train` or `load_model`. Its probabilities assume equally likely classes, unless given a prior.

    Attributes:
        classes: The names of the probability columns.
        features: The feature set that it reads, or `table` if it was trained on a table of unknown origin.
        checksums: Digests of the weights or configuration behind each part of the feature set.
        columns: The names of the features.
        heads: The fitted pipeline of each mode. There is none for `per-speaker` where that erased the training labels.
        about: The recipe, and what it was trained on.
        extractors: What computes its features, where `features` alone does not say.
        provenance: Digests of its training clips and speakers, by which `score` refuses them.
    """

    classes: tuple[str, ...]
    features: str
    checksums: tuple[str, ...]
    columns: tuple[str, ...] = field(repr=False)
    heads: Mapping[str, Head] = field(repr=False)
    about: dict[str, Any] = field(repr=False)
    extractors: tuple[Extractor, ...] = field(default=(), repr=False)
    provenance: Provenance | None = field(default=None, repr=False)

    def with_features(self, features: str | Extractor) -> Self:
        """The same model, with your own extractor, or its set under another name, such as an encoder's folder here."""
        if isinstance(features, Extractor):
            return replace(self, features=features.name, extractors=(features,))
        return replace(self, features=features, extractors=())

    @cached_property
    def _extractors(self) -> list[Extractor]:
        name = identify_columns(self.columns) if self.features == "table" else self.features
        if name is None:
            raise InputError(
                "the model was trained on a feature table. Give a table, or name its features with --features"
            )
        extractors = list(self.extractors) or find_extractors(name)
        if column_names(extractors) != self.columns or self._differ(extractors):
            raise InputError(f"{name} is not the feature set that the model was trained on, or it has been changed")
        return extractors

    def _differ(self, extractors: Sequence[Extractor]) -> bool:
        return bool(self.checksums and extractors) and tuple(one.checksum for one in extractors) != self.checksums

    def _head(self, mode: str) -> Head:
        check_modes([mode])
        if mode in self.heads:
            return self.heads[mode]
        raise InputError(
            "the model has no per-clip mode, as its pipeline normalises speakers. Use per-speaker"
            if mode == "per-clip"
            else "the model has no per-speaker mode: its training speakers kept to few classes each, so that "
            "equalising them erased the label. Use per-clip"
        )

    def probabilities(self, x: np.ndarray, mode: str = "per-clip") -> np.ndarray:
        """Class probabilities for rows of features. For `per-speaker`, they must have been through `cshe` already."""
        return self._answers(x, mode)

    def _answers(self, x: np.ndarray, mode: str = "per-clip") -> np.ndarray:
        head, x = self._head(mode), np.asarray(x, np.float32)
        if x.ndim != 2 or x.shape[1] != len(self.columns) or not np.isfinite(x).all():
            raise InputError(f"the features must be finite and shaped (clips, {len(self.columns)}), not {x.shape}")
        return head.answers(x)

    def as_function(self, mode: str = "per-clip") -> Callable[..., jax.Array]:
        """The whole model as the pure function `f(waveform, length=None)`, if its features and learner are JAX.

        It takes 16 kHz floats, as one clip or a padded row for each, and gives a probability for each of `classes`.
        For `per-speaker`, the rows are the clips of one speaker. It is a pytree of its weights, so a large model can be
        an argument of a jitted function rather than a constant in it.
        """
        return pure_function(self._extractors, self._head(mode))

    def predict_signal(self, samples: np.ndarray, rate: int) -> dict[str, float]:
        """Each class's probability for one clip in memory, as integers or floats at any rate. Without speech, NaN."""
        from serjax.features.audio import prepare_signal

        signal = prepare_signal(samples, rate)
        if SpeechCheck().embed([signal]).item() <= LEAST_LIKENESS:
            return dict.fromkeys(self.classes, np.nan)
        x = np.hstack([extractor.embed([signal]) for extractor in self._extractors])
        if not np.isfinite(x).all():
            raise InputError("the clip is too short for these features")
        return dict(zip(self.classes, self._answers(x)[0].tolist()))

    def predict(
        self,
        source: Source,
        *,
        mode: str = "per-clip",
        enrolment: Source | None = None,
        prior: str | Mapping[str, float] | None = None,
        window: float | None = None,
        skip_unreadable: bool = False,
    ) -> pd.DataFrame:
        """One row a clip: `file`, `label`, a probability for each class and, if any is a segment, `start` and `end`.

        A clip without speech has the label `no-speech`, and NaN for the rest.

        Args:
            source: Files, folders, a manifest, a feature table, a `Corpus` or a `Dataset`.
            mode: With `per-clip`, a clip's answer never depends on the others. `per-speaker` equalises each speaker
                by their clips in `source`. That is more accurate if those span the emotions, and harmful if not.
            enrolment: Unlabelled clips by which to equalise each speaker instead. It implies `per-speaker`.
            prior: Each class's share or count where the model will be used, or `training` for those it was trained on.
            window: Cut recordings into equal windows of about this many seconds. By default, one that is longer than
                10 seconds and than every training clip is cut at its pauses, which get no row.
            skip_unreadable: Leave out clips that cannot be read, and list them in the result's `attrs["skipped"]`.
        """
        mode = mode if enrolment is None else "per-speaker"
        head, shares = self._head(mode), self._prior(prior)
        clips, seconds, speech, rows, skipped = self._heard(source, window, skip_unreadable)
        answers = np.full((len(clips), len(self.classes)), np.nan, np.float32)
        if len(speech):
            if enrolment is not None:
                x = enrolled(head, speech, self._heard(enrolment, window, skip_unreadable).speech)
            else:
                x = speech.x if mode == "per-clip" else head.equalised(speech.x, speaker_numbers(speech))
            found = self._answers(x, mode)
            answers[rows] = found if shares is None else shift_prior(found, shares / shares.max())
        parts = [clips[["file"]].assign(**self._verdicts(answers)), pd.DataFrame(answers, columns=self.classes)]
        if "start" in clips and (clips["start"].any() or speech.corpus.table is None):
            parts.append(clips[["start"]].assign(end=clips["end"].fillna(clips["start"] + seconds)).round(3))
        table = pd.concat(parts, axis=1)
        table.attrs["skipped"] = list(skipped)
        return table

    def _verdicts(self, answers: np.ndarray) -> dict[str, np.ndarray]:
        return {"label": np.where(np.isnan(answers[:, 0]), NO_SPEECH, np.array(self.classes)[answers.argmax(axis=1)])}

    def in_brief(self, answers: pd.DataFrame) -> dict[str, list[str]]:
        """The columns that a person wants to see of what `predict` gave, as text."""
        surest = answers.iloc[:, 2 : 2 + len(self.classes)].max(axis=1)
        return {"label": answers.iloc[:, 1].tolist(), "probability": [f"{p:.2f}" if p >= 0 else "" for p in surest]}

    def describe(self) -> str:
        return f"tells {len(self.classes)} classes: {listing(self.classes, 30)}"

    @property
    def units(self) -> dict[str, Units]:
        """Those of its ratings, if it has any."""
        return {name: Units(*parts) for name, parts in self.about.get("units", {}).items()}

    def target(self, label_map: Mapping[str, str] | None = None, ratings: str | Sequence[str] = ()) -> Target:
        """What to score it against."""
        if ratings:
            raise InputError(f"the model {self.describe()}, and no ratings. Train one with --ratings")
        return find_target(self.about["target"] if self.about["target"] in DIMENSIONS else "category", label_map)

    def _prior(self, prior: str | Mapping[str, float] | None) -> np.ndarray | None:
        if prior is None:
            return None
        shares = self.about["class_counts"] if prior == "training" else prior
        if not isinstance(shares, Mapping) or set(shares) != set(self.classes):
            raise InputError(f"the prior must be 'training', or give a share to each of {listing(self.classes, 30)}")
        values = np.array([shares[name] for name in self.classes], float)
        if not (np.isfinite(values).all() and values.min() >= 0 and values.sum() > 0):
            raise InputError("the prior's shares must be finite, not negative, and not all zero")
        return values

    def _heard(self, source: Source, window: float | None, skip_unreadable: bool) -> Heard:
        given = source if isinstance(source, Dataset) else as_corpus(source, Wanted(known_features=self.columns))
        if isinstance(given, Dataset) or self._reads_table(given):
            return in_dataset(self.dataset_of(given))
        _ = self._extractors  # The wrong features are refused before any audio is read.
        corpus, longest = given.without_table(), self.about["clip_seconds"]["longest"]
        if window is None:
            corpus, is_empty = in_turns(corpus, max(longest + 0.01, 10.0), np.clip(longest, 5, 30))
        elif window >= 0.2:
            is_empty = np.zeros(len(corpus := in_windows(corpus, window)), bool)
        else:
            raise InputError("a window must last at least 0.2 seconds")
        return in_audio(corpus, is_empty, lambda clips: self.dataset_of(clips, skip_unreadable), skip_unreadable)

    def dataset_of(self, source: Corpus | Dataset, skip_unreadable: bool = False) -> Dataset:
        """The clips with this model's features, in its order."""
        if isinstance(source, Corpus) and not self._reads_table(source):
            cache = len(source) >= FEWEST_CLIPS_TO_CACHE
            return extract(source.without_table(), self._extractors, skip_unreadable=skip_unreadable, cache=cache)
        dataset = extract(source) if isinstance(source, Corpus) else source
        if dataset.columns == self.columns:
            if self._differ(dataset.extractors):
                raise InputError(f"{dataset.features} is not the feature set that the model was trained on")
            return dataset
        positions = {name: at for at, name in enumerate(dataset.columns)}
        if missing := [name for name in self.columns if name not in positions]:
            raise InputError(
                f"{dataset.corpus.name}: {len(missing)} of the model's features are missing: {listing(missing, 3)}"
            )
        x = dataset.x[:, [positions[name] for name in self.columns]]
        return replace(dataset, x=x, columns=self.columns, extractors=())

    def _reads_table(self, corpus: Corpus) -> bool:
        """A table of other features than the model's serves as a manifest, if its audio is there."""
        has_features = corpus.table is not None and set(self.columns) <= set(corpus.table.columns)
        return has_features or "path" not in corpus.clips
