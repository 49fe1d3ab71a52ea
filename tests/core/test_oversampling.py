import jax
import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

from serjax import smote, smote_count
from tests.toys import blobs


@pytest.mark.parametrize("counts", [(400, 300, 3, 1, 0), (20, 6, 20)])
def test_synthetic_clips_lie_between_a_clip_and_one_of_its_five_neighbours(counts):
    data = blobs(counts)
    filled = jax.device_get(
        jax.jit(smote, static_argnums=2)(jax.random.key(0), data, int(smote_count(data.counts)) + 9)
    )
    assert filled.counts.tolist() == [max(counts) * (count > 0) for count in counts]
    np.testing.assert_array_equal(filled.x[: len(data.x)], data.x)
    new = filled.mask & (np.arange(len(filled.x)) >= len(data.x))
    for label in set(filled.labels[new]):
        real = data.x[data.labels == label]
        near = NearestNeighbors(n_neighbors=min(6, len(real))).fit(real).kneighbors(real)[1]
        starts, ends = real[near[:, :1]], real[near]
        for point in filled.x[new & (filled.labels == label)]:
            to_start, to_end = np.linalg.norm(point - starts, axis=2), np.linalg.norm(point - ends, axis=2)
            assert (to_start + to_end - np.linalg.norm(ends - starts, axis=2)).min() < 1e-4
        assert len(real) == 1 or len(np.unique(filled.x[filled.mask & (filled.labels == label)], axis=0)) == max(counts)
