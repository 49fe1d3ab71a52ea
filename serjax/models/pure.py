"""A model as one pure function, from waveforms to probabilities or ratings."""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
from jax.tree_util import Partial
from jaxtyping import Array, PyTree

from serjax.errors import InputError
from serjax.features.extractor import Extractor
from serjax.learners.pipeline import Pipeline, PipelineState
from serjax.models.head import Head
from serjax.models.speakers import FEWEST_CLIPS_A_SPEAKER


def pure_function(extractors: Sequence[Extractor], head: Head) -> Partial:
    if not head.pipeline.traceable:
        raise InputError(f"{head.pipeline.describe()} does not run in JAX, so the model has no pure function")
    features = [Partial(*extractor.pure()) for extractor in extractors]
    return Partial(partial(_answers, head.scale), *jax.device_put((features, head.pipeline, head.state)))


def _answers(
    scale: float,
    features: list[PyTree],
    pipeline: Pipeline,
    state: PipelineState,
    waveform: Array,
    length: Array | None = None,
) -> Array:
    waveforms = jnp.atleast_2d(waveform)
    if any(step.within for step in pipeline.normalizers) and len(waveforms) < FEWEST_CLIPS_A_SPEAKER:
        raise InputError(f"equalising a speaker takes at least {FEWEST_CLIPS_A_SPEAKER} of their clips, as rows")
    lengths = jnp.broadcast_to(waveforms.shape[1] if length is None else length, len(waveforms))
    x = jnp.hstack([jax.vmap(embed)(waveforms, lengths) for embed in features])
    scores = pipeline.predict(state, x, jnp.zeros(len(x), int))
    answers = scores if pipeline.regresses else jax.nn.softmax(scale * scores)
    return answers if jnp.ndim(waveform) == 2 else answers[0]
