import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from serjax.learners.trees import grow_tree, leaf_shares
from tests.toys import blobs


@pytest.mark.parametrize("seed", range(4))
def test_trying_every_feature_makes_the_first_splits_of_scikit_learns_tree(seed):
    data, rng = blobs((300, 200, 100), features=6, seed=seed), np.random.default_rng(seed)
    x, times = data.x.copy(), rng.integers(1, 6, 600)
    x[:, :3] = x[:, :3].round()
    tree = grow_tree(rng, x, np.arange(600), times[:, None] * data.targets.astype(int), tried=6)
    theirs = DecisionTreeClassifier(criterion="entropy", max_depth=2).fit(x, data.labels, sample_weight=times).tree_
    inner = theirs.feature >= 0
    assert np.concatenate([level.feature for level in tree[:2]]).tolist() == theirs.feature[inner].tolist()
    np.testing.assert_allclose(np.concatenate([level.threshold for level in tree[:2]]), theirs.threshold[inner], 1e-6)
    np.testing.assert_array_equal(leaf_shares(tree, x), data.targets)


def test_a_node_looks_past_constant_features_and_identical_clips_share_a_leaf():
    x = np.zeros((5, 200), np.float32)
    x[:, 77] = [-0.0, 0, 2, 9, 4]
    mass = np.array([[3, 0], [0, 1], [0, 2], [1, 0]])
    tree = grow_tree(np.random.default_rng(0), x, np.array([0, 1, 2, 4]), mass, tried=2)
    x[:, 77] = [0.9, 1.1, 2.9, 3.1, -5]
    assert leaf_shares(tree, x)[:, 0].tolist() == [0.75, 0, 0, 1, 0.75]
