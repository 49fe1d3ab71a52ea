import jax
import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from serjax import balanced_subsets, kmeans, member_count, subsample, subset_size
from serjax.core.resampling.subsets import GROUPINGS, subset_mass
from tests.toys import blobs

KEY = jax.random.key(0)
subsets_of = jax.jit(balanced_subsets, static_argnums=2)


@pytest.mark.parametrize(
    ("counts", "size", "members"),
    [
        ([881, 2093, 5590, 674, 721], 674, 8),
        ([563, 312, 360, 194, 2057, 235], 194, 10),
        ([50, 50], 50, 8),
        ([3, 0, 100, 1000], 25, 32),
    ],
)
def test_the_size_rule(counts, size, members):
    assert (subset_size(np.array(counts)), member_count(np.array(counts))) == (size, members)


@pytest.mark.parametrize("grouping", ["random", "k-means-b"])
def test_subsets_are_balanced_and_use_up_the_majority_before_repeating_it(grouping):
    for seed, counts in enumerate([(160, 20, 20), (170, 15, 15), (90, 70, 40), (120, 77, 3), (67, 67, 66)]):
        data = blobs(counts, seed=seed)
        subsets = np.asarray(subsets_of(jax.random.key(seed), data, 8, GROUPINGS[grouping]))
        size, majority = subset_size(data.counts), subsets[:, data.labels == 0]
        assert (subsets @ data.targets == size).all()
        assert majority.max() == 1
        assert majority.any(axis=0).sum() == min(8 * size, counts[0])
        if grouping == "random":
            assert np.ptp(majority.sum(axis=0)) <= 1
        assert np.ptp(subsets[:, data.labels == 2], axis=1).max() <= 1


def test_other_classes_are_drawn_afresh_and_masked_rows_never():
    data = blobs((120, 60, 20))._replace(mask=np.arange(200) < 180)
    subsets = np.asarray(subsets_of(KEY, data, 8, GROUPINGS["random"]))
    assert len(np.unique(subsets[:, data.labels == 1], axis=0)) == 8
    assert not subsets[:, 180:].any()
    assert (subsample(KEY, data) @ data.targets == data.counts.min()).all()


def test_a_short_cluster_stays_short():
    data = blobs((160, 20, 20))
    cluster = np.repeat(np.arange(8), [5, 10, 15, 20, 25, 25, 30, 30])
    data.x[data.labels == 0] += 50 * np.eye(20)[cluster]
    majority = np.asarray(subsets_of(KEY, data, 8, GROUPINGS["k-means"]))[:, data.labels == 0]
    assert sorted(majority.sum(axis=1)) == [5, 10, 15, 20, 20, 20, 20, 20]
    assert all(len(set(cluster[row > 0])) == 1 for row in majority)


def test_kmeans_is_as_good_as_scikit_learns():
    data = blobs((100,) * 5, spread=1.5)
    found, theirs = (
        jax.jit(kmeans, static_argnums=2)(KEY, data.x + 1e4, 5),
        KMeans(5, n_init=5, random_state=0).fit(data.x),
    )
    assert adjusted_rand_score(found.assignment, theirs.labels_) > 0.99
    assert ((data.x + 1e4 - found.centres[found.assignment]) ** 2).sum() == pytest.approx(theirs.inertia_, rel=1e-3)


def test_soft_targets_keep_a_subset_balanced():
    data = blobs()
    soft = data._replace(targets=0.6 * data.targets + [0.4, 0, 0])
    np.testing.assert_allclose(subset_mass(soft, subsample(KEY, soft)).sum(axis=0), 20, rtol=1e-5)
