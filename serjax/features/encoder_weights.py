"""transformers' checkpoints as the parameters of the Flax encoders."""

import os
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from serjax.core.encoders.states import EncoderShape
from serjax.core.encoders.transformer import Stack
from serjax.core.encoders.wav2vec2 import Wav2Vec2Shape
from serjax.core.encoders.whisper import WhisperShape
from serjax.core.parallel import aligned_stack
from serjax.errors import InputError
from serjax.features.checkpoints import QUANTISED, EncoderName, find_checkpoint, read_config
from serjax.features.encoders import kept_layers
from serjax.features.tensors import DAMAGE, tensors_of
from serjax.files import PathLike

Weights = dict[str, Any]

# Their names for a layer's attention, its norm, and the two products of the feed-forward part.
_WHISPER = "layers.{}.", "self_attn", "self_attn_layer_norm", "fc1", "fc2"
_WAV2VEC2 = (
    "encoder.layers.{}.",
    "attention",
    "layer_norm",
    "feed_forward.intermediate_dense",
    "feed_forward.output_dense",
)


def load_encoder(name: PathLike) -> tuple[EncoderShape, Weights]:
    """The shape and float32 parameters of a Whisper, wav2vec 2.0, HuBERT or WavLM encoder, for `encoder_states`.

    Args:
        name: A published name such as `whisper-base`, a hub repository with any `@revision`, or a folder. With
            `:layers=0-4` after it, later layers are left out, and with `:bfloat16` its products are taken in that.
    """
    named = EncoderName.of(os.fspath(name))
    folder = find_checkpoint(named)
    kind, config = (config := read_config(folder)).pop("model_type"), config
    whole, config["layers"] = config["layers"], max(kept_layers(named, config["layers"])[-1], 1)
    config |= (
        {"stack": Stack(*config["stack"])._replace(bfloat16=named.bfloat16)}
        if "stack" in config
        else {"bfloat16": named.bfloat16}
    )
    shape = WhisperShape(**config) if kind == "whisper" else Wav2Vec2Shape(**config)
    try:
        read = _Reader(
            tensors_of(folder), "conv1.weight" if kind == "whisper" else "feature_projection.projection.weight"
        )
        if any(key.endswith(("scale", "scales", "scale_inv", "SCB", "absmax")) for key in read.tensors):
            raise InputError(f"{folder}: {QUANTISED}")
        names = _WHISPER if kind == "whisper" else _WAV2VEC2
        front = _whisper_front(read) if isinstance(shape, WhisperShape) else _wav2vec2_front(read, shape)
        stack: Weights = {"layers": _layers(read, shape, *names)}
        if shape.stack.norm_first and shape.layers == whole:
            stack["final_norm"] = read.norm("layer_norm" if kind == "whisper" else "encoder.layer_norm")
        if shape.stack.farthest:
            stack["relative_bias"] = read("encoder.layers.0.attention.rel_attn_embed.weight")
    except InputError:
        raise
    except (*DAMAGE, KeyError, ValueError, TypeError) as error:
        raise InputError(f"{folder}: the weights are damaged or are not a {kind} encoder's ({error!r})") from error
    has_more = any(key.startswith(names[0].format(whole)) for key in read.tensors)
    other_bands = isinstance(shape, WhisperShape) and front["first"]["kernel"].shape != (3 * shape.bands, shape.width)
    if has_more or other_bands or stack["layers"]["up"]["kernel"].shape[1:] != (shape.width, shape.stack.hidden):
        raise InputError(f"{folder}: the weights do not have the sizes that config.json gives")
    return shape, jax.tree.map(lambda array: aligned_stack([array])[0], {"front": front, "stack": stack})


load_whisper = load_encoder


class _Reader:
    """Tensors by their names within the encoder, wherever a larger model holds it."""

    def __init__(self, tensors: Mapping[str, Callable[[], np.ndarray]], landmark: str) -> None:
        prefix = min((key.removesuffix(landmark) for key in tensors if key.endswith(landmark)), key=len, default="")
        self.tensors = {key.removeprefix(prefix): read for key, read in tensors.items() if key.startswith(prefix)}

    def __call__(self, key: str) -> np.ndarray:
        return self.tensors[key]().astype(np.float32, copy=False)

    def linear(self, key: str) -> Weights:
        """A convolution's too, with its taps side by side."""
        weight = self(f"{key}.weight")
        has_none = key.endswith(("k_proj", ".conv")) and f"{key}.bias" not in self.tensors
        bias = np.zeros(len(weight), np.float32) if has_none else self(f"{key}.bias")
        return {"kernel": weight.T.reshape(-1, len(weight)), "bias": bias}

    def norm(self, key: str) -> Weights:
        return {"scale": self(f"{key}.weight"), "bias": self(f"{key}.bias")}


def _layers(read: _Reader, shape: EncoderShape, place: str, attention: str, norm: str, up: str, down: str) -> Weights:
    def joined(key: str) -> Weights:
        return jax.tree.map(lambda *parts: np.concatenate(parts, -1), *(read.linear(f"{key}.{n}_proj") for n in "qkv"))

    parts: dict[str, tuple[Callable[[str], Any], str]] = {
        "attention_norm": (read.norm, norm),
        "query_key_value": (joined, attention),
        "attention_out": (read.linear, f"{attention}.out_proj"),
        "feed_forward_norm": (read.norm, "final_layer_norm"),
        "up": (read.linear, up),
        "down": (read.linear, down),
    }
    if shape.stack.farthest:
        parts["gate"] = read.linear, f"{attention}.gru_rel_pos_linear"
        parts["gate_scale"] = lambda key: read(key).ravel(), f"{attention}.gru_rel_pos_const"
    return {
        ours: jax.tree.map(
            lambda *each: aligned_stack(each), *(get(place.format(n) + theirs) for n in range(shape.layers))
        )
        for ours, (get, theirs) in parts.items()
    }


def _whisper_front(read: _Reader) -> Weights:
    return {"first": read.linear("conv1"), "second": read.linear("conv2"), "positions": read("embed_positions.weight")}


def _wav2vec2_front(read: _Reader, shape: Wav2Vec2Shape) -> Weights:
    front, position = {"projection": read.linear("feature_projection.projection")}, "encoder.pos_conv_embed.conv"
    for number in range(len(shape.convolutions)):
        own = f"feature_extractor.conv_layers.{number}"
        front[f"convolution{number}"] = read.linear(f"{own}.conv")
        front |= {} if shape.group_norm else {f"norm{number}": read.norm(f"{own}.layer_norm")}
    front |= {"projection_norm": read.norm("feature_projection.layer_norm")} if shape.projection_norm else {}
    front |= {} if shape.stack.norm_first else {"input_norm": read.norm("encoder.layer_norm")}
    # The weight norm is of each tap, and has had two spellings.
    is_older = f"{position}.weight_g" in read.tensors
    spellings = ("weight_g", "weight_v") if is_older else [f"parametrizations.weight.original{n}" for n in (0, 1)]
    sizes, directions = (read(f"{position}.{name}") for name in spellings)
    kernel = sizes * directions / np.sqrt(np.square(directions, dtype=float).sum(axis=(0, 1)))
    kernel = kernel.reshape(shape.position_groups, -1, *kernel.shape[1:]).transpose(3, 0, 2, 1)
    arrays = {"position_kernel": kernel, "position_bias": read(f"{position}.bias")}
    if shape.group_norm:
        arrays["group_norm"] = np.stack(list(read.norm("feature_extractor.conv_layers.0.layer_norm").values()))
    return front | arrays
