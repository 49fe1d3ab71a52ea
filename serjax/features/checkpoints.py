"""Finding a checkpoint on the Hugging Face hub or in a folder, and reading its configuration."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from serjax.corpora.folders import TABLE_SUFFIXES
from serjax.errors import InputError, listing
from serjax.features.cache import digest, file_digest
from serjax.progress import log

QUANTISED = "Quantised weights are not read: use a float32, float16 or bfloat16 checkpoint"
# Who publishes a model that is named without its owner.
_OWNERS = {"whisper": "openai", "wav2vec2": "facebook", "hubert": "facebook", "wavlm": "microsoft"}
SHORT_NAME = re.compile(rf"({'|'.join(_OWNERS)})-[\w.-]+", re.IGNORECASE)
_OPTIONS = re.compile(r"(?s)(.+?)(?:@([\w./-]+))?((?::(?:moments|speech|bfloat16|layers=[^:]*))*)")
_FORMS = (("model", "safetensors"), ("pytorch_model", "bin"))
_WHISPER_SIZES = ("num_mel_bins", "d_model", "encoder_attention_heads", "encoder_layers", "encoder_ffn_dim")


class EncoderName(NamedTuple):
    """The parts of `SOURCE[@REVISION][:POOLING][:layers=FIRST-LAST][:bfloat16]`."""

    source: str
    revision: str | None = None
    pooling: str = "moments"
    first: int = 0
    last: int | None = None
    bfloat16: bool = False

    @staticmethod
    def of(name: str) -> "EncoderName":
        """
        >>> EncoderName.of("owner/model@v2:layers=1-4:speech")
        EncoderName(source='owner/model', revision='v2', pooling='speech', first=1, last=4, bfloat16=False)
        """
        if not (match := _OPTIONS.fullmatch(name)) or _is_folder(name):
            return EncoderName(name)
        whole = name.removesuffix(match[3])
        found = EncoderName(whole) if _is_folder(whole) else EncoderName(match[1], match[2])
        for option in match[3].split(":")[1:]:
            if option == "bfloat16":
                found = found._replace(bfloat16=True)
            elif not option.startswith("layers="):
                found = found._replace(pooling=option)
            elif span := re.fullmatch(r"layers=(\d{1,4})(?:-(\d{1,4}))?", option):
                found = found._replace(first=int(span[1]), last=int(span[2] or span[1]))
            else:
                raise InputError(f"{name}: layers takes a number or a range, as in layers=1-4")
        return found

    @property
    def is_local(self) -> bool:
        return _is_folder(self.source)

    @property
    def repository(self) -> str | None:
        """Its name on the hub, unless it is a path here or looks like one."""
        if self.is_local or self.source.lower().endswith((*TABLE_SUFFIXES, ".conf")):
            return None
        if short := SHORT_NAME.fullmatch(self.source):
            return f"{_OWNERS[short[1].lower()]}/{self.source}"
        is_named = re.fullmatch(r"\w[\w.-]*/[\w.-]+", self.source) and not Path(self.source).exists()
        return self.source if is_named else None


def _is_folder(name: str) -> bool:
    return (Path(name).expanduser() / "config.json").is_file()


def weight_files(folder: Path) -> list[Path]:
    """The checkpoint's safetensors files, or else PyTorch's, or none if some are missing."""
    for stem, suffix in _FORMS:
        if (folder / f"{stem}.{suffix}").is_file():
            return [folder / f"{stem}.{suffix}"]
        shards = sorted(folder.glob(f"{stem}-*-of-*.{suffix}"))
        if shards and shards[0].stem.endswith(f"{len(shards):05}"):
            return shards
    return []


def weights_digest(folder: Path) -> str:
    # The hub's cache names each file by its SHA-256, which saves reading it.
    real = [path.resolve() for path in weight_files(folder)]
    hashed = [path.parent.name == "blobs" and re.fullmatch("[0-9a-f]{64}", path.name) for path in real]
    contents = [bytes.fromhex(p.name)[:16] if known else file_digest(str(p)) for p, known in zip(real, hashed)]
    return digest(b"".join(contents)).hex()


def find_checkpoint(name: EncoderName) -> Path:
    """A folder with `config.json` and weights. The network is used only if there is no local copy."""
    if name.repository:
        return _from_hub(name.repository, name.revision)
    if name.revision:
        raise InputError(f"{name.source}: only a model on the hub has revisions")
    if not name.is_local or not weight_files(Path(name.source).expanduser()):
        raise InputError(
            f"{name.source}: an encoder's folder needs config.json, and model.safetensors or pytorch_model.bin"
        )
    return Path(name.source).expanduser()


def _from_hub(repository: str, revision: str | None) -> Path:
    import huggingface_hub.constants

    # Its HTTP library overflows on a timeout of months, which some mirrors set to mean none.
    settings = huggingface_hub.constants
    settings.HF_HUB_ETAG_TIMEOUT = min(settings.HF_HUB_ETAG_TIMEOUT, 24 * 3600)

    def cached(file: str) -> Any:
        return huggingface_hub.try_to_load_from_cache(repository, file, revision=revision)

    def is_whole(folder: Path) -> bool:
        """Another program may have fetched the weights without the file that says how to scale a waveform."""
        return read_config(folder)["model_type"] == "whisper" or cached("preprocessor_config.json") is not None

    def download(*patterns: str) -> Path:
        return Path(huggingface_hub.snapshot_download(repository, revision=revision, allow_patterns=list(patterns)))

    try:
        config = cached("config.json")
        if isinstance(config, str) and weight_files(folder := Path(config).parent) and is_whole(folder):
            return folder
        log.info("downloading %s from the Hugging Face hub", repository)
        read_config(folder := download("config.json", "preprocessor_config.json", "processor_config.json"))
        for stem, suffix in _FORMS:
            if weight_files(folder) or weight_files(download(f"{stem}.{suffix}", f"{stem}-*.{suffix}")):
                return folder
        cause = "no weights arrived"
    except InputError:
        raise
    except Exception as error:  # The hub client passes on the exceptions of whichever HTTP library it uses.
        cause = type(error).__name__
    raise InputError(
        f"{repository}{f'@{revision}' * bool(revision)} is not on this machine and could not be downloaded ({cause}). "
        f"Fetch config.json, preprocessor_config.json and model.safetensors from https://huggingface.co/{repository} "
        "into a folder, and give --features FOLDER"
    )


def read_config(folder: Path) -> dict[str, Any]:
    """Its `model_type`, `width` and `layers`, and the further settings that decide what the encoder computes."""
    path = folder / "config.json"
    try:
        config = json.loads(path.read_bytes())
        kind = config.get("model_type", "whisper")
        if kind not in _OWNERS:
            raise InputError(f"{path}: the model is a {kind}, and serjax runs {listing(_OWNERS)}")
        if config.get("quantization_config") or config.get("quantization"):
            raise InputError(f"{folder}: {QUANTISED}")
        activations = ("activation_function", "hidden_act", "feat_extract_activation")
        unusual = [name for name in activations if config.get(name, "gelu") != "gelu"]
        if unusual := unusual + [name for name in ("conv_pos_batch_norm", "adapter_attn_dim") if config.get(name)]:
            raise InputError(f"{path}: serjax does not run models with {unusual[0]} set to {config[unusual[0]]}")
        return {"model_type": kind, **(_whisper(config) if kind == "whisper" else _wav2vec2(config, folder))}
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: not the configuration of a speech encoder ({error!r})") from error


def _whisper(config: dict[str, Any]) -> dict[str, Any]:
    sizes = (int(config[name]) for name in (*_WHISPER_SIZES, "max_source_positions"))
    return dict(zip(("bands", "width", "heads", "layers", "hidden", "frames"), sizes))


def _wav2vec2(config: dict[str, Any], folder: Path) -> dict[str, Any]:
    return {
        "width": int(config["hidden_size"]),
        "layers": int(config["num_hidden_layers"]),
        "stack": (
            int(config["num_attention_heads"]),
            int(config["intermediate_size"]),
            bool(config["do_stable_layer_norm"]),
            float(config["layer_norm_eps"]),
            int(config["max_bucket_distance"]) if config["model_type"] == "wavlm" else 0,
        ),
        "convolutions": tuple(zip(*(map(int, config[f"conv_{part}"]) for part in ("dim", "kernel", "stride")))),
        "group_norm": config["feat_extract_norm"] == "group",
        "standardize": _standardizes(folder),
        "projection_norm": config["model_type"] != "hubert" or bool(config.get("feat_proj_layer_norm", True)),
        "position_taps": int(config["num_conv_pos_embeddings"]),
        "position_groups": int(config["num_conv_pos_embedding_groups"]),
    }


def _standardizes(folder: Path) -> bool:
    """A model without a preprocessor takes the waveform as it is."""
    for path in (folder / "preprocessor_config.json", folder / "processor_config.json"):
        if path.is_file():
            settings = json.loads(path.read_bytes())
            settings = settings.get("feature_extractor", settings)
            if settings.get("sampling_rate", 16000) != 16000:
                raise InputError(f"{path}: the model is for {settings['sampling_rate']} Hz, and serjax gives it 16,000")
            return bool(settings.get("do_normalize", True))
    return False
