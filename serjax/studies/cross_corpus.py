"""The study of Schuller, Zhang, Weninger and Rigoll: pooling against voting, leaving one corpus out."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import numpy as np

from serjax.core.normalization.scaling import fit_zscore
from serjax.core.scoring.voting import confidence_vote, majority_vote, similarity_weights, two_stage_vote
from serjax.core.signal.names import feature_names
from serjax.corpora.corpus import DIMENSIONS, Corpus
from serjax.corpora.ratings import in_units
from serjax.errors import InputError, listing
from serjax.features.extract import Dataset
from serjax.files import PathLike
from serjax.learners.bayes import NaiveBayes
from serjax.learners.contract import Learner
from serjax.learners.erasure import withheld_for
from serjax.learners.networks import MLP, Stacked
from serjax.learners.pipeline import Pipeline, Standardized, scaled
from serjax.learners.ransac import Ransac
from serjax.learners.rated import find_targets
from serjax.learners.targets import Target
from serjax.models.recipe import SECOND_PAPER
from serjax.studies.cross_corpus_tables import cross_corpus_charts, cross_corpus_tables
from serjax.studies.measures.concordance import across_scales
from serjax.studies.pool import NORMALIZATIONS, Pool, shared_outputs
from serjax.studies.results import Cell, Keys, Results
from serjax.studies.study import Findings, Fitter, Study

PAPER_LEARNERS = ("svm", "rf", "nb")
ADDITIONS = ("weighted-vote", "ransac")

_SAMPLES_A_CORPUS = 256


class _Ensemble(Stacked):
    """The first paper's system. Its SVM learns no ratings, so those come from the members' mean."""

    def as_regressor(self) -> Learner:
        return self.ensemble.as_regressor()

    def describe(self) -> str:
        return "Stacked(LinearSVM)"


LEARNERS = SECOND_PAPER | {
    "nb-exact": NaiveBayes(weka_arithmetic=False),
    "mlp": MLP(weighted=True),
    "ensemble": Standardized(_Ensemble()),
}


class _Model(NamedTuple):
    target: str
    learner: str
    trained_on: frozenset[str]
    is_selective: bool


class _Row(NamedTuple):
    target: str
    test: str
    learner: str
    strategy: str
    train: str
    normalization: str


@dataclass(frozen=True, kw_only=True)
class CrossCorpusStudy(Study):
    """Tests on each corpus in turn: every other corpus alone, their average, their vote, and their pool.

    Attributes:
        learners: Names from `svm`, `rf`, `nb`, `nb-exact`, `mlp`, `ensemble` and `ridge`, or your own learners or
            pipelines by name. By default the paper's three, and `ridge` too where the features are not the paper's
            `emo_large`. For ratings, `ridge`.
        normalizations: From `none` (the paper's), `corpus`, `speaker` and `cshe`.
        targets: From `arousal`, `valence` and `category`, which is the classes that all the corpora have.
        additions: `weighted-vote` weights each corpus by its similarity to the test clip. `ransac` pools only the
            clips that `Ransac` keeps.
        label_map: Signs of arousal and valence for further labels, such as `{"excited": "++"}`.
        ratings: Columns of numbers to learn in place of the targets. The first key is then `rating`.
    """

    name: ClassVar = "cross-corpus"
    title: ClassVar = "Pooling against voting"
    keys: ClassVar = _Row._fields
    paired_keys: ClassVar = ("target", "rating", "test")
    later_settings: ClassVar = ("ratings",)
    facts: ClassVar = {"overview": [dict]}
    tables = staticmethod(cross_corpus_tables)
    charts = staticmethod(cross_corpus_charts)

    learners: Sequence[str] | Mapping[str, Learner] | None = None
    normalizations: Sequence[str] = ("none", "corpus")
    targets: Sequence[str] = DIMENSIONS
    additions: Sequence[str] = ()
    label_map: Mapping[str, str] | None = None
    ratings: str | Sequence[str] = ()

    @property
    def _targets(self) -> dict[str, Target]:
        return find_targets(self.targets, self.label_map, self.ratings)

    @property
    def key_names(self) -> Keys:
        return (*(next(iter(self._targets.values())).keys or self.keys[:1]), *self.keys[1:])

    def conduct(self, datasets: Sequence[Dataset], fitter: Fitter) -> Findings:
        names = _default_learners(datasets, self._targets.values()) if self.learners is None else self.learners
        corpora = [dataset.corpus for dataset in datasets]
        check_early(corpora, names, self.normalizations, self.targets, self.additions, self.label_map, self.ratings)
        chosen = dict(names) if isinstance(names, Mapping) else {name: LEARNERS[name] for name in names}
        pool = Pool.of(datasets, self._targets)
        scored = {name: target.score_names(pool.outputs[name]) for name, target in pool.targets.items()}
        classes = tuple(dict.fromkeys(label for own in scored.values() for label in own))
        cells: dict[Keys, Cell] = {}
        withheld: dict[Keys, str] = {}
        for normalization in self.normalizations:
            pipelines = {name: scaled(learner, NORMALIZATIONS[normalization]) for name, learner in chosen.items()}
            scores = _fit(pool, pipelines, "ransac" in self.additions, fitter)
            weights = _similarities(pool, pool.normalized(normalization)) if "weighted-vote" in self.additions else {}
            for target, test in itertools.product(pool.targets, pool.names):
                rows, places = pool.rows(test, target), [classes.index(label) for label in scored[target]]
                for keys, answers in _strategies(pool, scores, chosen, weights.get(test), target, test).items():
                    whole = Cell(rows, pool.truth[target][rows], answers)
                    (cell,) = whole.parts(pool.targets[target], pool.outputs[target]).values()
                    cells[target, test, *keys, normalization] = cell.among(places, len(classes), False)
            by_speaker = {name for name, pipeline in pipelines.items() if pipeline.by_speaker}
            withheld |= _erased(pool, [_Row(*keys) for keys in cells if keys[-1] == normalization], by_speaker)
        means, (measure, on_scales) = _means(cells), _measure(pool)
        told = (f"{name}: {t.describe(pool.outputs[name], pool.truth[name])}" for name, t in pool.targets.items())
        protocol = (
            f"Each of {listing(pool.names, 20)} is left out in turn, with {datasets[0].x.shape[1]:,} features "
            f"({datasets[0].set_name}). No label of a test corpus is used in training, and any classes are weighted "
            "up to the largest. The normalisation 'none' is the paper's; every other uses the test corpus's "
            f"unlabelled clips. For {' For '.join(told)}"
        )
        notes, facts = [*on_scales, *pool.notes()], {"overview": pool.overview()}
        return Findings(
            classes, pool.clips(), cells, protocol, notes, _claims(means), means, withheld, facts, measure=measure
        )


def cross_corpus_study(datasets: Sequence[Dataset], *, resume: PathLike | None = None, **settings: Any) -> Results:
    """`CrossCorpusStudy(**settings).run(*datasets, resume=resume)`, for two or more with the same features."""
    return CrossCorpusStudy(**settings).run(*datasets, resume=resume)


def _measure(pool: Pool) -> tuple[str, list[str]]:
    """A test corpus's answers are in the units of the first other corpus."""
    found = [
        across_scales(test, pool.units(pool.names[test == pool.names[0]], target), pool.units(test, target))
        for target, test in itertools.product(pool.targets, pool.names)
    ]
    usual = next(iter(pool.targets.values())).measure
    return next((measure for measure, _ in found if measure), usual), [note for _, notes in found for note in notes]


def _erased(pool: Pool, rows: list[_Row], by_speaker: Collection[str]) -> dict[Keys, str]:
    """The rows that normalise speakers and test on, or learn only from, a corpus whose label that erases."""
    erased: dict[Keys, str] = {}
    rows = [row for row in rows if row.learner in by_speaker or (row.learner == "all" and by_speaker)]
    for target, name in itertools.product(pool.truth, pool.names) if rows else ():
        if erasure := pool.erasure(name, target):
            found = (
                row for row in rows if row.target == target and (name in (row.test, row.train) or len(pool.names) == 2)
            )
            erased |= dict.fromkeys(map(tuple, found), withheld_for(erasure))
    return erased


def _default_learners(datasets: Sequence[Dataset], targets: Collection[Target]) -> Sequence[str]:
    try:
        _ = [target.learner(LEARNERS[name]) for target in targets for name in PAPER_LEARNERS]
    except InputError:
        return ("ridge",)
    with_papers_features = all(dataset.columns == feature_names("emo_large") for dataset in datasets)
    return PAPER_LEARNERS if with_papers_features else (*PAPER_LEARNERS, "ridge")


def check_early(
    corpora: Sequence[Corpus],
    learners: Sequence[str] | Mapping[str, Learner] = PAPER_LEARNERS,
    normalizations: Sequence[str] = tuple(NORMALIZATIONS),
    targets: Sequence[str] = DIMENSIONS,
    additions: Sequence[str] = (),
    label_map: Mapping[str, str] | None = None,
    ratings: str | Sequence[str] = (),
) -> None:
    """Refuses settings or corpora that cannot work, before any time goes into features."""
    own = [name for name in learners if name not in ("mean", "all")] if isinstance(learners, Mapping) else LEARNERS
    for what, given, known in (
        ("learner", learners, own),
        ("normalization", normalizations, NORMALIZATIONS),
        ("target", targets, (*DIMENSIONS, "category")),
        ("addition", additions, ADDITIONS),
    ):
        if isinstance(given, str) or (not given and what != "addition") or len(set(given)) < len(given):
            raise InputError(f"each {what} must be listed once, from {listing(known)}")
        if unknown := [name for name in given if name not in known]:
            raise InputError(f"there is no {what} {unknown[0]!r}. Choose from {listing(known)}")
    if ratings and tuple(targets) != DIMENSIONS:
        raise InputError("give --targets for classes or --ratings for numbers, not both")
    shared_outputs(corpora, find_targets(targets, label_map, ratings))


def _fit(pool: Pool, pipelines: Mapping[str, Pipeline], ransac: bool, fitter: Fitter) -> dict[_Model, np.ndarray]:
    """Each model's scores, as `(seeds, all clips, classes)`. It is fitted once for all test corpora."""
    pools = [frozenset(pool.names) - {name} for name in pool.names]
    sets = dict.fromkeys([*(frozenset([name]) for name in pool.names), *pools])
    tasks = {(target, names): pool.task(target, names) for target in pool.truth for names in sets}
    models = {_Model(target, name, names, False): one for name, one in pipelines.items() for target, names in tasks}
    for model, pipeline in list(models.items()) if ransac else ():
        if model.trained_on in pools:
            models[model._replace(is_selective=True)] = pipeline.replace(learner=Ransac(pipeline.learner))
    pairs = [
        (pool.targets[m.target].learner(pipeline), tasks[m.target, m.trained_on]) for m, pipeline in models.items()
    ]
    shape = len(fitter.seeds), len(pool.corpus_of)
    scores = {model: np.zeros((*shape, len(pool.outputs[model.target])), np.float32) for model in models}
    for model, (learner, task), outcomes in zip(models, pairs, fitter.fit(pairs)):
        found = np.stack([outcome.scores for outcome in outcomes])
        scores[model][:, task.test] = np.exp(found) if learner.log_probabilities else found
    return scores


def _similarities(pool: Pool, x: np.ndarray) -> dict[str, np.ndarray]:
    """For each test corpus, every clip's weight for each of the other corpora. No label is read."""
    rng, members = np.random.default_rng(0), {name: np.flatnonzero(pool.corpus_of == name) for name in pool.names}
    count = min(_SAMPLES_A_CORPUS, *map(len, members.values()))
    samples = {name: x[rng.choice(rows, count, replace=False)] for name, rows in members.items()}
    weights = {}
    for test, rows in members.items():
        known = np.stack([samples[name] for name in pool.names if name != test])
        scaling = fit_zscore(known.reshape(-1, x.shape[1]))
        weights[test] = np.zeros((len(known), len(x)), np.float32)
        weights[test][:, rows] = jax.jit(similarity_weights)(
            *(np.clip(scaling(part), -5, 5) for part in (x[rows], known))
        )
    return weights


def _strategies(
    pool: Pool,
    scores: Mapping[Any, np.ndarray],
    learners: Mapping[str, Learner],
    weights: np.ndarray | None,
    target: str,
    test: str,
) -> dict[tuple[str, str, str], np.ndarray]:
    """One test corpus's scores by learner, strategy and training corpus.

    Votes are taken over all rows and cut down afterwards, so that they have one shape and compile once.
    """
    others = [name for name in pool.names if name != test]
    found: dict[tuple[str, str, str], Any] = {}
    outputs, units = pool.outputs[target], [pool.units(name, target) for name in others]
    singles = {
        name: np.stack(
            [
                in_units(scores[target, name, frozenset([one]), False], outputs, own, units[0], by_moments=True)
                for one, own in zip(others, units)
            ]
        )
        for name in learners
    }
    for name, learner in learners.items():
        vote = confidence_vote if pool.targets[target].learner(learner).votes_by_confidence else majority_vote
        found |= {(name, "single", other): single for other, single in zip(others, singles[name])}
        found[name, "vote", ""] = vote(singles[name])
        found[name, "pool", ""] = scores[target, name, frozenset(others), False]
        if weights is not None:
            found[name, "weighted-vote", ""] = vote(singles[name], weights[:, None])
        if (selected := (target, name, frozenset(others), True)) in scores:
            found[name, "ransac", ""] = scores[selected]
    if set(PAPER_LEARNERS) <= set(learners):
        by_confidence = np.array([learners[name].votes_by_confidence for name in PAPER_LEARNERS])
        found["all", "two-stage", ""] = two_stage_vote(np.stack([singles[n] for n in PAPER_LEARNERS]), by_confidence)
        found["all", "two-stage-pool", ""] = majority_vote(np.stack([found[n, "pool", ""] for n in PAPER_LEARNERS]))
    rows, tested = pool.rows(test, target), pool.units(test, target)
    return {k: in_units(np.asarray(a)[:, rows], outputs, units[0], tested, by_moments=False) for k, a in found.items()}


def _means(cells: Mapping[Keys, Cell]) -> dict[Keys, list[Keys]]:
    """The average over training corpora, the mean over the paper's learners, and the mean over test corpora."""
    means: dict[Keys, list[Keys]] = {}
    rows = [_Row(*keys) for keys in cells]
    has_all_three = any(row.learner == "all" for row in rows)
    for row in rows:
        learners = [row.learner, *["mean"] * (has_all_three and row.learner in PAPER_LEARNERS)]
        strategy = "avg" if row.strategy == "single" else row.strategy
        for test, learner in itertools.product((row.test, "mean"), learners):
            if (mean := row._replace(test=test, learner=learner, strategy=strategy, train="")) != row:
                means.setdefault(tuple(mean), []).append(tuple(row))
    return means


def _claims(means: Mapping[Keys, list[Keys]]) -> list[tuple[Keys, Keys]]:
    """The paper's comparisons and those of each addition, on the mean over test corpora."""
    rows = [_Row(*keys) for keys in means]
    learners = list(dict.fromkeys(row.learner for row in rows))
    lead = "mean" if "mean" in learners else learners[0]
    pairs = [
        ((lead, "vote"), (lead, "avg")),
        ((lead, "pool"), (lead, "vote")),
        (("all", "two-stage"), (lead, "vote")),
        (("all", "two-stage-pool"), (lead, "pool")),
        ((lead, "weighted-vote"), (lead, "vote")),
        ((lead, "ransac"), (lead, "pool")),
        *(((name, "pool"), ("svm", "pool")) for name in learners if name not in (*PAPER_LEARNERS, "mean")),
    ]
    claims = [
        ((target, "mean", *first, "", normalization), (target, "mean", *second, "", normalization))
        for target in sorted({row.target for row in rows})
        for normalization in NORMALIZATIONS
        for first, second in pairs
    ]
    return [(first, second) for first, second in claims if first in means and second in means]
