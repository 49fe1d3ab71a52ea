"""The protocols: the two papers, evaluation and sweeps. They return tidy results."""
