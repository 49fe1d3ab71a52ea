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
from serjax.errors import InputError, listing
from serjax.features.extract import Dataset
from serjax.files import PathLike
from serjax.learners.bayes import NaiveBayes
from serjax.learners.contract import Learner
from serjax.learners.networks import Stacked
from serjax.learners.pipeline import Pipeline, Standardized, scaled
from serjax.learners.ransac import Ransac
from serjax.models.recipe import SECOND_PAPER
from serjax.studies.cross_corpus_tables import cross_corpus_charts, cross_corpus_tables
from serjax.studies.pool import NORMALIZATIONS, Pool, common_labels
from serjax.studies.results import Cell, Keys, Results
from serjax.studies.study import Findings, Fitter, Study

PAPER_LEARNERS = ("svm", "rf", "nb")
LEARNERS = SECOND_PAPER | {"nb-exact": NaiveBayes(weka_arithmetic=False), "ensemble": Standardized(Stacked())}
ADDITIONS = ("weighted-vote", "ransac")

_SAMPLES_A_CORPUS = 256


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
        learners: Names from `svm`, `rf`, `nb`, `nb-exact`, `ensemble` and `ridge`, or your own learners or pipelines by
            name. By default the paper's three, and `ridge` too where the features are not the paper's `emo_large`.
        normalizations: From `none` (the paper's), `corpus`, `speaker` and `cshe`.
        targets: From `arousal`, `valence` and `category`, which is the classes that all the corpora have.
        additions: `weighted-vote` weights each corpus by its similarity to the test clip. `ransac` pools only the
            clips that `Ransac` keeps.
        label_map: Signs of arousal and valence for further labels, such as `{"excited": "++"}`.
    """

    name: ClassVar = "cross-corpus"
    title: ClassVar = "Pooling against voting"
    keys: ClassVar = _Row._fields
    paired_keys: ClassVar = ("target", "test")
    facts: ClassVar = {"overview": [dict]}
    tables = staticmethod(cross_corpus_tables)
    charts = staticmethod(cross_corpus_charts)

    learners: Sequence[str] | Mapping[str, Learner] | None = None
    normalizations: Sequence[str] = ("none", "corpus")
    targets: Sequence[str] = DIMENSIONS
    additions: Sequence[str] = ()
    label_map: Mapping[str, str] | None = None

    def conduct(self, datasets: Sequence[Dataset], fitter: Fitter) -> Findings:
        names = _default_learners(datasets) if self.learners is None else self.learners
        corpora = [dataset.corpus for dataset in datasets]
        check_early(corpora, names, self.normalizations, self.targets, self.additions, self.label_map)
        chosen = dict(names) if isinstance(names, Mapping) else {name: LEARNERS[name] for name in names}
        pool = Pool.of(datasets, self.targets, self.label_map)
        classes = tuple(dict.fromkeys(label for own in pool.classes.values() for label in own))
        cells: dict[Keys, Cell] = {}
        withheld: dict[Keys, str] = {}
        for normalization in self.normalizations:
            pipelines = {name: scaled(learner, NORMALIZATIONS[normalization]) for name, learner in chosen.items()}
            scores = _fit(pool, pipelines, "ransac" in self.additions, fitter)
            weights = _similarities(pool, pool.normalized(normalization)) if "weighted-vote" in self.additions else {}
            for target, test in itertools.product(self.targets, pool.names):
                rows, places = pool.rows(test, target), [classes.index(label) for label in pool.classes[target]]
                for keys, answers in _strategies(pool, scores, chosen, weights.get(test), target, test).items():
                    cells[target, test, *keys, normalization] = Cell(rows, pool.truth[target][rows], answers).among(
                        places, len(classes), False
                    )
            by_speaker = {name for name, pipeline in pipelines.items() if pipeline.by_speaker}
            withheld |= _erased(pool, [_Row(*keys) for keys in cells if keys[-1] == normalization], by_speaker)
        means = _means(cells)
        shared = pool.classes.get("category", ())
        protocol = (
            f"{_describe_targets(self.targets, shared)}, leaving each of "
            f"{listing(pool.names, 20)} out in turn, with {datasets[0].x.shape[1]:,} features "
            f"({datasets[0].set_name}). Each class is weighted up to the largest. No label of a test "
            "corpus is used in training. The normalisation 'none' is the paper's; every other uses the test corpus's "
            "unlabelled clips."
        )
        facts = {"overview": pool.overview(), "categories": shared}
        return Findings(classes, pool.clips(), cells, protocol, pool.notes(), _claims(means), means, withheld, facts)


def cross_corpus_study(datasets: Sequence[Dataset], *, resume: PathLike | None = None, **settings: Any) -> Results:
    """`CrossCorpusStudy(**settings).run(*datasets, resume=resume)`, for two or more with the same features."""
    return CrossCorpusStudy(**settings).run(*datasets, resume=resume)


def _describe_targets(targets: Sequence[str], shared: Sequence[str]) -> str:
    binary = " and ".join(target for target in targets if target in DIMENSIONS)
    parts = [f"binary {binary} (2 classes, so chance is 50%)"] * bool(binary)
    if shared:
        parts.append(f"the classes that all corpora have ({listing(shared, 30)}, so chance is {1 / len(shared):.1%})")
    text = ", and ".join(parts)
    return text[0].upper() + text[1:]


def _erased(pool: Pool, rows: list[_Row], by_speaker: Collection[str]) -> dict[Keys, str]:
    """The rows that normalise speakers and test on, or learn only from, a corpus whose label that erases."""
    erased: dict[Keys, str] = {}
    rows = [row for row in rows if row.learner in by_speaker or (row.learner == "all" and by_speaker)]
    for target, name in itertools.product(pool.truth, pool.names) if rows else ():
        if erasure := pool.erasure(name, target):
            found = (
                row for row in rows if row.target == target and (name in (row.test, row.train) or len(pool.names) == 2)
            )
            erased |= dict.fromkeys(map(tuple, found), f"Figures that normalise speakers are withheld: {erasure}.")
    return erased


def _default_learners(datasets: Sequence[Dataset]) -> Sequence[str]:
    with_papers_features = all(dataset.columns == feature_names("emo_large") for dataset in datasets)
    return PAPER_LEARNERS if with_papers_features else (*PAPER_LEARNERS, "ridge")


def check_early(
    corpora: Sequence[Corpus],
    learners: Sequence[str] | Mapping[str, Learner] = PAPER_LEARNERS,
    normalizations: Sequence[str] = tuple(NORMALIZATIONS),
    targets: Sequence[str] = DIMENSIONS,
    additions: Sequence[str] = (),
    label_map: Mapping[str, str] | None = None,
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
    common_labels(corpora, targets, label_map)


def _fit(pool: Pool, pipelines: Mapping[str, Pipeline], ransac: bool, fitter: Fitter) -> dict[_Model, np.ndarray]:
    """Each model's scores, as `(seeds, all clips, classes)`. It is fitted once for all test corpora."""
    pools = [frozenset(pool.names) - {name} for name in pool.names]
    sets = dict.fromkeys([*(frozenset([name]) for name in pool.names), *pools])
    tasks = {(target, names): pool.task(target, names) for target in pool.truth for names in sets}
    models = {_Model(target, name, names, False): one for name, one in pipelines.items() for target, names in tasks}
    for model, pipeline in list(models.items()) if ransac else ():
        if model.trained_on in pools:
            models[model._replace(is_selective=True)] = pipeline.replace(learner=Ransac(pipeline.learner))
    pairs = [(pipeline, tasks[model.target, model.trained_on]) for model, pipeline in models.items()]
    shape = len(fitter.seeds), len(pool.corpus_of)
    scores = {model: np.zeros((*shape, len(pool.classes[model.target])), np.float32) for model in models}
    for model, (pipeline, task), outcomes in zip(models, pairs, fitter.fit(pairs)):
        found = np.stack([outcome.scores for outcome in outcomes])
        scores[model][:, task.test] = np.exp(found) if pipeline.log_probabilities else found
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
    singles = {name: np.stack([scores[target, name, frozenset([one]), False] for one in others]) for name in learners}
    for name, learner in learners.items():
        vote = confidence_vote if learner.votes_by_confidence else majority_vote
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
    rows = pool.rows(test, target)
    return {keys: np.asarray(answers)[:, rows] for keys, answers in found.items()}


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
