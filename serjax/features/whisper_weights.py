"""Whisper checkpoints, from the Hugging Face hub or a folder, as parameters of the Flax encoder."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors

from serjax.errors import InputError
from serjax.files import PathLike
from serjax.progress import log

if TYPE_CHECKING:
    from serjax.core.encoders.whisper import WhisperShape

_SIZES = (
    "num_mel_bins",
    "d_model",
    "encoder_attention_heads",
    "encoder_layers",
    "encoder_ffn_dim",
    "max_source_positions",
)
_QUANTISED = "Quantised weights are not read: use a float32, float16 or bfloat16 checkpoint"
_WANTED = ["config.json", "model.safetensors", "model-*.safetensors", "model.safetensors.index.json"]


def is_hub_name(name: str) -> bool:
    return bool(re.fullmatch(r"whisper-[\w.-]+|[\w.-]+/[\w.-]*whisper[\w.-]*", name, re.IGNORECASE))


def weight_files(folder: Path) -> list[Path]:
    """The checkpoint's safetensors files, or none if some are missing."""
    if (folder / "model.safetensors").is_file():
        return [folder / "model.safetensors"]
    shards = sorted(folder.glob("model-*-of-*.safetensors"))
    return shards if shards and shards[0].stem.endswith(f"{len(shards):05}") else []


def find_checkpoint(name: PathLike) -> Path:
    """A folder with `config.json` and safetensors weights. The network is used only if there is no local copy."""
    if isinstance(name, str) and is_hub_name(name) and not (Path(name) / "config.json").is_file():
        return _from_hub(name if "/" in name else f"openai/{name}")
    if not (Path(name) / "config.json").is_file() or not weight_files(Path(name)):
        raise InputError(f"{name}: a Whisper folder needs config.json and model.safetensors")
    return Path(name)


def _from_hub(repository: str) -> Path:
    import huggingface_hub

    config = huggingface_hub.try_to_load_from_cache(repository, "config.json")
    if isinstance(config, str) and weight_files(Path(config).parent):
        return Path(config).parent
    log.info("downloading %s from the Hugging Face hub", repository)
    try:
        folder = Path(huggingface_hub.snapshot_download(repository, allow_patterns=_WANTED))
    except Exception as error:  # The hub client passes on the exceptions of whichever HTTP library it uses.
        cause = type(error).__name__
    else:
        if (folder / "config.json").is_file() and weight_files(folder):
            return folder
        cause = "no safetensors weights arrived"
    raise InputError(
        f"{repository} is not on this machine and could not be downloaded ({cause}). Fetch config.json and "
        f"model.safetensors from https://huggingface.co/{repository} into a folder, and give --features FOLDER"
    )


def read_sizes(folder: Path) -> list[int]:
    """The fields of `WhisperShape`."""
    try:
        config = json.loads((folder / "config.json").read_bytes())
        sizes = [int(config[name]) for name in _SIZES]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder / 'config.json'}: not the configuration of a Whisper model ({error!r})") from error
    if config.get("quantization_config") or config.get("quantization"):
        raise InputError(f"{folder}: {_QUANTISED}")
    return sizes


def load_whisper(name: PathLike) -> tuple["WhisperShape", dict[str, Any]]:
    """The shape and float32 parameters of an encoder, for `whisper_embedding`.

    Args:
        name: `whisper-tiny`, `whisper-base` or any other size, a hub repository, or a local folder.
    """
    from serjax.core.encoders.whisper import WhisperShape
    from serjax.core.parallel import aligned_stack

    folder = find_checkpoint(name)
    shape = WhisperShape(*read_sizes(folder))

    def tensor(key: str) -> np.ndarray:
        # Opened afresh for each tensor, so that the mapped pages of the file do not add up.
        with safetensors.safe_open(places[key][0], "numpy") as file:
            stored = file.get_slice(places[key][1]).get_dtype()
            if stored not in ("F64", "F32", "F16", "BF16"):
                raise InputError(f"{folder}: {key} is stored as {stored}. {_QUANTISED}")
            return file.get_tensor(places[key][1])

    def linear(key: str) -> dict[str, np.ndarray]:
        weight = tensor(f"{key}.weight")
        bias = tensor(f"{key}.bias") if not key.endswith("k_proj") else np.zeros(len(weight), weight.dtype)
        return {"kernel": weight.T.reshape(-1, len(weight)), "bias": bias}

    def norm(key: str) -> dict[str, np.ndarray]:
        return {"scale": tensor(f"{key}.weight"), "bias": tensor(f"{key}.bias")}

    def attention_inputs(key: str) -> dict[str, np.ndarray]:
        parts = [linear(f"{key}.{letter}_proj") for letter in "qkv"]
        return {part: np.concatenate([one[part] for one in parts], axis=-1) for part in parts[0]}

    def stacked(read: Any, keys: list[str]) -> dict[str, np.ndarray]:
        parts = [read(key) for key in keys]
        return {part: aligned_stack([one[part] for one in parts]) for part in parts[0]}

    in_layers = {
        "attention_norm": (norm, "self_attn_layer_norm"),
        "query_key_value": (attention_inputs, "self_attn"),
        "attention_out": (linear, "self_attn.out_proj"),
        "feed_forward_norm": (norm, "final_layer_norm"),
        "up": (linear, "fc1"),
        "down": (linear, "fc2"),
    }
    outside = {"first": (linear, "conv1"), "second": (linear, "conv2"), "final_norm": (norm, "layer_norm")}
    try:
        places: dict[str, tuple[Path, str]] = {}
        for path in weight_files(folder):
            with safetensors.safe_open(path, "numpy") as file:
                places |= {key.partition("encoder.")[2]: (path, key) for key in file.keys() if "decoder." not in key}  # noqa: SIM118
        if any(key.endswith(("scale", "scales", "scale_inv", "SCB", "absmax")) for key in places):
            raise InputError(f"{folder}: {_QUANTISED}")
        params: dict[str, Any] = {
            ours: {part: array[0] for part, array in stacked(read, [theirs]).items()}
            for ours, (read, theirs) in outside.items()
        }
        params["positions"] = aligned_stack([tensor("embed_positions.weight")])[0]
        params["layers"] = {
            ours: stacked(read, [f"layers.{layer}.{theirs}" for layer in range(shape.layers)])
            for ours, (read, theirs) in in_layers.items()
        }
    except (safetensors.SafetensorError, OSError, KeyError) as error:
        raise InputError(f"{folder}: the weights are damaged or are not a Whisper encoder's ({error!r})") from error
    if params["first"]["kernel"].shape != (3 * shape.bands, shape.width) or f"layers.{shape.layers}.fc1.bias" in places:
        raise InputError(f"{folder}: the weights do not have the sizes that config.json gives")
    return shape, params
