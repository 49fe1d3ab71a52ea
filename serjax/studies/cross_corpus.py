"""The study of Schuller, Zhang, Weninger and Rigoll: pooling against voting, leaving one corpus out."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from serjax.core.scaling import fit_zscore
from serjax.core.voting import confidence_vote, majority_vote, similarity_weights
from serjax.corpora.corpus import DIMENSIONS, Corpus
from serjax.corpora.dimensions import POLES
from serjax.errors import InputError, listing
from serjax.features.extract import Dataset
from serjax.files import PathLike
from serjax.learners.bayes import NaiveBayes
from serjax.learners.checkpoint import Checkpoint
from serjax.learners.contract import Learner
from serjax.learners.forest import RandomForest
from serjax.learners.jobs import Job, Outcome, Task
from serjax.learners.linear import LinearSVM
from serjax.learners.networks import Stacked
from serjax.learners.normalizers import Standardized
from serjax.learners.ransac import Ransac
from serjax.learners.ridge import KernelRidge
from serjax.learners.runner import run
from serjax.studies.pool import NORMALIZATIONS, Pool, pole_numbers
from serjax.studies.record import checkpoint_for, describe_run
from serjax.studies.results import Cell, Keys, Results
from serjax.studies.within_corpus import convergence_notes

KEYS = ("target", "test", "learner", "strategy", "train", "normalization")
PAPER_LEARNERS = ("svm", "rf", "nb")
LEARNERS: dict[str, Learner] = {
    "svm": LinearSVM(0.05, unit_range=True, upsample=True),
    "rf": RandomForest(),
    "nb": NaiveBayes(),
    "nb-exact": NaiveBayes(weka_arithmetic=False),
    "ensemble": Standardized(Stacked()),
    "ridge": KernelRidge((1.0,), gamma=0.25, relevance=0.0, calibrated=False),
}
ADDITIONS = ("weighted-vote", "ransac")

_SAMPLES_A_CORPUS = 256
_EMO_LARGE_FEATURES = 6552
_majority, _confidence = jax.jit(majority_vote), jax.jit(confidence_vote)

# A fitted model: its target, its learner, the corpora it was trained on, and whether RANSAC chose its clips.
Model = tuple[str, str, frozenset[str], bool]


def cross_corpus_study(
    datasets: Sequence[Dataset],
    *,
    learners: Sequence[str] | Mapping[str, Learner] | None = None,
    normalizations: Sequence[str] = ("none", "corpus"),
    targets: Sequence[str] = DIMENSIONS,
    additions: Sequence[str] = (),
    label_map: Mapping[str, str] | None = None,
    seeds: int | Sequence[int] = 1,
    resume: PathLike | None = None,
) -> Results:
    """Tests on each corpus in turn: every other corpus alone, their average, their vote, and their pool.

    Args:
        datasets: Two or more, with the same features.
        learners: Names from `svm`, `rf`, `nb`, `nb-exact`, `ensemble` and `ridge`, or your own learners by name.
            By default the paper's three, and `ridge` too where the features are not the paper's `emo_large`.
        normalizations: From `none` (the paper's), `corpus`, `speaker` and `cshe`.
        targets: `arousal`, `valence` or both.
        additions: `weighted-vote` weights each corpus by its similarity to the test clip. `ransac` pools only the
            clips that `Ransac` keeps.
        label_map: Signs of arousal and valence for further labels, such as `{"excited": "++"}`.
        seeds: How many seeds, or which. Learners that use none are fitted once.
        resume: A folder in which finished parts are kept, and found again after an interruption.
    """
    if learners is None:
        learners = _default_learners(datasets)
    settings = {name: value for name, value in locals().items() if name not in ("datasets", "resume")}
    check_early([dataset.corpus for dataset in datasets], learners, normalizations, targets, additions, label_map)
    chosen = dict(learners) if isinstance(learners, Mapping) else {name: LEARNERS[name] for name in learners}
    pool = Pool.of(datasets, targets, label_map)
    record = describe_run("cross-corpus", datasets, settings)
    checkpoint = checkpoint_for(record, resume)
    cells: dict[Keys, Cell] = {}
    outcomes: list[Outcome] = []
    for normalization in normalizations:
        x = pool.normalized(normalization)
        stage = checkpoint and checkpoint.stage(normalization)
        scores, found = _fit(pool, x, chosen, "ransac" in additions, record["seeds"], stage)
        outcomes += found
        weights = _similarities(pool, x) if "weighted-vote" in additions else {}
        for target, test in itertools.product(targets, pool.names):
            rows = pool.rows(test, target)
            for keys, answers in _strategies(pool, scores, chosen, weights.get(test), target, test).items():
                cells[target, test, *keys, normalization] = Cell(rows, pool.truth[target][rows], answers)
        del x

    means = _means(cells)
    record["protocol"] = (
        f"Binary {' and '.join(targets)} (2 classes, so chance is 50%), leaving each of {listing(pool.names, 20)} "
        f"out in turn, with {datasets[0].x.shape[1]:,} features ({Path(datasets[0].features).name}). "
        "The smaller class is "
        "weighted up to the larger. No label of a test corpus is used in training. The normalisation 'none' is the "
        "paper's; every other uses the test corpus's unlabelled clips."
    )
    record["notes"] = [*pool.notes(), *convergence_notes(outcomes)]
    record["overview"], record["claims"] = pool.overview(), _claims(means)
    return _without_erased(Results("cross-corpus", KEYS, POLES, pool.clips(), cells, record, means), pool)


def _without_erased(results: Results, pool: Pool) -> Results:
    """Without the figures that normalise speakers and test on, or learn only from, a corpus whose label that erases."""
    for target, name in itertools.product(pool.truth, pool.names):
        rows = [keys for keys in results.cells if keys[0] == target and keys[5] in ("speaker", "cshe")]
        rows = [keys for keys in rows if name in (keys[1], keys[4]) or len(pool.names) == 2]
        if rows and (erasure := pool.erasure(name, target)):
            results = results.withholding(rows, f"Figures that normalise speakers are withheld: {erasure}.")
    return results


def _default_learners(datasets: Sequence[Dataset]) -> Sequence[str]:
    with_papers_features = all(len(dataset.columns) == _EMO_LARGE_FEATURES for dataset in datasets)
    return PAPER_LEARNERS if with_papers_features else (*PAPER_LEARNERS, "ridge")


def check_early(
    corpora: Sequence[Corpus],
    learners: Sequence[str] | Mapping[str, Learner] = PAPER_LEARNERS,
    normalizations: Sequence[str] = NORMALIZATIONS,
    targets: Sequence[str] = DIMENSIONS,
    additions: Sequence[str] = (),
    label_map: Mapping[str, str] | None = None,
) -> None:
    """Refuses settings or corpora that cannot work, before any time goes into features."""
    own = [name for name in learners if name not in ("mean", "all")] if isinstance(learners, Mapping) else LEARNERS
    for what, given, known in (
        ("learner", learners, own),
        ("normalization", normalizations, NORMALIZATIONS),
        ("target", targets, DIMENSIONS),
        ("addition", additions, ADDITIONS),
    ):
        if isinstance(given, str) or (not given and what != "addition") or len(set(given)) < len(given):
            raise InputError(f"each {what} must be listed once, from {listing(known)}")
        if unknown := [name for name in given if name not in known]:
            raise InputError(f"there is no {what} {unknown[0]!r}. Choose from {listing(known)}")
    pole_numbers(corpora, targets, label_map)


def _fit(
    pool: Pool,
    x: np.ndarray,
    learners: Mapping[str, Learner],
    ransac: bool,
    seeds: list[int],
    checkpoint: Checkpoint | None,
) -> tuple[dict[Model, np.ndarray], list[Outcome]]:
    """Each model's scores, as `(seeds, all clips, 2)`. It is fitted once, and scores every corpus it did not see."""
    everything = frozenset(pool.names)
    pools = [everything - {name} for name in pool.names]
    sets = dict.fromkeys([*(frozenset([name]) for name in pool.names), *pools])
    tasks: dict[tuple[str, frozenset[str]], Task] = {
        (target, names): pool.task(x, target, names) for target in pool.truth for names in sets
    }
    selecting = {name: Ransac(learner) for name, learner in learners.items()} if ransac else {}
    models = [(target, name, names, False) for name in learners for target, names in tasks]
    models += [(target, name, names, True) for name in selecting for target, names in tasks if names in pools]
    jobs = [
        Job((selecting if selected else learners)[name], tasks[target, names], seed)
        for target, name, names, selected in models
        for seed in seeds
    ]
    outcomes = run(jobs, checkpoint=checkpoint)
    scores = {model: np.zeros((len(seeds), len(x), 2), np.float32) for model in models}
    for (model, seed), job, outcome in zip(itertools.product(models, range(len(seeds))), jobs, outcomes):
        scores[model][seed, job.task.test] = np.exp(outcome.scores) if job.learner.log_probabilities else outcome.scores
    return scores, outcomes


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
    scores: Mapping[Model, np.ndarray],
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
    for name, learner in learners.items():
        singles = np.stack([scores[target, name, frozenset([other]), False] for other in others])
        vote = _confidence if isinstance(learner, RandomForest) else _majority
        found |= {(name, "single", other): single for other, single in zip(others, singles)}
        found[name, "vote", ""] = vote(singles)
        found[name, "pool", ""] = scores[target, name, frozenset(others), False]
        if weights is not None:
            found[name, "weighted-vote", ""] = vote(singles, weights[:, None])
        if (selected := (target, name, frozenset(others), True)) in scores:
            found[name, "ransac", ""] = scores[selected]
    if set(PAPER_LEARNERS) <= set(learners):
        for strategy, first_stage in (("two-stage", "vote"), ("two-stage-pool", "pool")):
            found["all", strategy, ""] = _majority(np.stack([found[name, first_stage, ""] for name in PAPER_LEARNERS]))
    rows = pool.rows(test, target)
    return {keys: np.asarray(answers)[:, rows] for keys, answers in found.items()}


def _means(cells: Mapping[Keys, Cell]) -> dict[Keys, list[Keys]]:
    """The average over training corpora, the mean over the paper's learners, and the mean over test corpora."""
    means: dict[Keys, list[Keys]] = {}
    has_all_three = any(keys[2] == "all" for keys in cells)
    for keys in cells:
        target, test, learner, strategy, _, normalization = keys
        counted = has_all_three and learner in PAPER_LEARNERS
        for corpus, name in itertools.product((test, "mean"), (learner, "mean") if counted else (learner,)):
            row = (target, corpus, name, "avg" if strategy == "single" else strategy, "", normalization)
            if row != keys:
                means.setdefault(row, []).append(keys)
    return means


def _claims(means: Mapping[Keys, list[Keys]]) -> list[tuple[Keys, Keys]]:
    """The paper's comparisons and those of each addition, on the mean over test corpora."""
    learners = list(dict.fromkeys(keys[2] for keys in means))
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
        for target, normalization in sorted(
            {(keys[0], keys[5]) for keys in means}, key=lambda k: (k[0], NORMALIZATIONS.index(k[1]))
        )
        for first, second in pairs
    ]
    return [(first, second) for first, second in claims if first in means and second in means]
