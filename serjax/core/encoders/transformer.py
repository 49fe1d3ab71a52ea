"""The layers that Whisper and the wav2vec 2.0 family share, for one clip with a mask of its real frames."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen
from jaxtyping import Array, Bool, Float, PyTree

from serjax.core.arrays import matmul, take

gelu = partial(jax.nn.gelu, approximate=False)


class Stack(NamedTuple):
    """What a stack of layers needs beside its weights.

    Attributes:
        heads: Of attention.
        hidden: The width of the feed-forward part.
        norm_first: Whether a layer norm comes before each part, or after it.
        epsilon: Of the layer norms.
        farthest: For WavLM, the distance in frames past which all have one bias.
        bfloat16: Whether products take their operands in bfloat16. Sums, norms and states stay in float32.
    """

    heads: int
    hidden: int
    norm_first: bool = True
    epsilon: float = 1e-5
    farthest: int = 0
    bfloat16: bool = False


def dense(features: int, name: str, bfloat16: bool = False) -> linen.Dense:
    product = _in_bfloat16(jax.lax.dot_general) if bfloat16 else None
    return linen.Dense(features, precision="highest", dot_general=product, name=name)


def _in_bfloat16(product: Callable[..., Array]) -> Callable[..., Array]:
    def rounded(a: Array, b: Array, *axes: object, **_: object) -> Array:
        return product(a.astype(jnp.bfloat16), b.astype(jnp.bfloat16), *axes, preferred_element_type=jnp.float32)

    return rounded


def norm(name: str | None, epsilon: float = 1e-5) -> linen.LayerNorm:
    return linen.LayerNorm(epsilon, use_fast_variance=False, name=name)


def taps(x: Float[Array, "frames width"], count: int, stride: int) -> Float[Array, "fewer count*width"]:
    """Neighbouring frames side by side. A CPU runs their matrix product faster than a convolution."""
    return jnp.concatenate([x[tap : len(x) - count + 1 + tap : stride] for tap in range(count)], axis=-1)


class Layer(linen.Module):
    stack: Stack

    @linen.compact
    def __call__(self, x: Array, real: Array, bias: Float[Array, "heads frames frames"] | None = None) -> Array:
        (frames, width), (heads, hidden, norm_first, epsilon, _, bfloat16) = x.shape, self.stack
        linear, product = partial(dense, bfloat16=bfloat16), _in_bfloat16(jnp.matmul) if bfloat16 else matmul

        def attention(x: Array) -> Array:
            query, key, value = (
                linear(3 * width, "query_key_value")(x).reshape(frames, 3, heads, -1).transpose(1, 2, 0, 3)
            )
            logits = product(query * (width // heads) ** -0.5, key.swapaxes(1, 2)) + jnp.where(real, 0, -1e30)
            if bias is not None:
                by_head = dense(8, "gate")(x.reshape(frames, heads, -1)).reshape(frames, heads, 2, 4).sum(axis=-1)
                update, reset = jnp.moveaxis(jax.nn.sigmoid(by_head), -1, 0)
                gate = update * (reset * self.param("gate_scale", linen.initializers.ones, (heads,)) - 1) + 2
                logits += gate.T[..., None] * bias
            odds = jnp.exp(logits - jax.lax.stop_gradient(logits.max(axis=-1, keepdims=True)))
            attended = product(odds, value) / odds.sum(axis=-1, keepdims=True)
            return linear(width, "attention_out")(attended.swapaxes(0, 1).reshape(frames, width))

        def feed_forward(x: Array) -> Array:
            return linear(width, "down")(gelu(linear(hidden, "up")(x)))

        for part, own_norm in ((attention, "attention_norm"), (feed_forward, "feed_forward_norm")):
            x = x + part(norm(own_norm, epsilon)(x)) if norm_first else norm(own_norm, epsilon)(x + part(x))
        return x


def run_layers(
    stack: Stack,
    params: PyTree,
    x: Float[Array, "frames width"],
    real: Bool[Array, " frames"],
    keep: Callable[[Array], Array],
) -> Float[Array, "layers+1 *kept"]:
    """`keep` of each layer's input, and of the last one's output after any final norm."""
    bias = _relative_bias(params["relative_bias"], len(x), stack.farthest) if stack.farthest else None

    def step(x: Array, layer: PyTree) -> tuple[Array, Array]:
        return cast(Array, Layer(stack).apply({"params": layer}, x, real, bias)), keep(x)

    x, earlier = jax.lax.scan(step, x, params["layers"])
    if "final_norm" in params:
        x = cast(Array, norm(None, stack.epsilon).apply({"params": params["final_norm"]}, x))
    return jnp.concatenate([earlier, keep(x)[None]])


def _relative_bias(table: Float[Array, "buckets heads"], frames: int, farthest: int) -> Array:
    """Near distances have a bucket each, and farther ones share them on a logarithmic scale (Chen et al. 2022)."""
    offsets, half = np.arange(1 - frames, frames), len(table) // 2
    distance, exact = abs(offsets).astype(np.float32), half // 2
    shared = exact + np.log(np.maximum(distance, 1) / exact) / float(np.log(farthest / exact)) * (half - exact)
    buckets = half * (offsets > 0) + np.where(distance < exact, distance, np.minimum(shared, half - 1)).astype(int)
    positions = jnp.arange(frames)
    return jnp.moveaxis(take(take(table, buckets), frames - 1 + positions - positions[:, None]), -1, 0)
