"""openSMILE's feature sets. Worker processes import this module, so it must not import JAX."""

import importlib.metadata
import importlib.util
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from serjax.errors import InputError
from serjax.features.cache import FeatureCache, digest
from serjax.features.extractor import Batch, Clip, Extractor, as_batch, concatenate, decode
from serjax.runtime import usable_cores

_IN_WHEEL = {
    "is09": "is09-13/IS09_emotion.conf",
    "is10": "is09-13/IS10_paraling_compat.conf",
    "egemaps": "egemaps/v02/eGeMAPSv02.conf",
    "compare": "compare/ComParE_2016.conf",
    "emobase": "emobase/emobase.conf",
}
PREFIX = "opensmile:"
SMILE_SETS = (*_IN_WHEEL, "emo_large")

_CLIPS_A_BATCH = 64
# Starting workers takes about as long as extracting this many clips.
_FEWEST_CLIPS_FOR_WORKERS = 100
_INCLUDE = re.compile(r"^\s*\\\{([^\\}]+)\}", re.MULTILINE)


def _wheel_configs() -> Path:
    package = importlib.util.find_spec("opensmile")
    if package is None or package.origin is None:
        raise InputError("these features need the opensmile package. Install it, or give a feature table")
    return Path(package.origin).parent / "core" / "config"


@dataclass(frozen=True)
class Smile(Extractor):
    """The functionals of an openSMILE configuration, one row a clip."""

    name: str
    config: Path

    @staticmethod
    def named(name: str) -> "Smile":
        own, plain = Path(__file__).with_name("emo_large.conf"), name.removeprefix(PREFIX)
        return Smile(name, own if plain == "emo_large" else _wheel_configs() / _IN_WHEEL[plain])

    @cached_property
    def fingerprint(self) -> str:
        return f"opensmile {importlib.metadata.version('opensmile')} {self._contents}"

    @property
    def checksum(self) -> str:
        return "" if self.name.removeprefix(PREFIX) in SMILE_SETS else self._contents

    @cached_property
    def _contents(self) -> str:
        """A digest of the configuration and of the files that it includes."""
        texts, pending = {}, [self.config.resolve()]
        while pending:
            path = pending.pop()
            if path.is_file() and path not in texts:
                texts[path] = path.read_bytes()
                included = _INCLUDE.findall(texts[path].decode(errors="replace"))
                included += re.findall(r"\\\{\\cm\[\w+\{([^}]+)\}", texts[path].decode(errors="replace"))
                pending += [(folder / name).resolve() for name in included for folder in (path.parent, Path())]
        return digest(b"".join(texts.values())).hex()

    @cached_property
    def columns(self) -> tuple[str, ...]:
        # Cached, so that a run whose features are all cached need not load openSMILE.
        return FeatureCache(self.fingerprint).names(self._ask_for_names)

    def _ask_for_names(self) -> list[str]:
        with self._engine() as engine:
            count = engine.external_sink_get_num_elements("extsink")
            return [engine.external_sink_get_element_name("extsink", at) for at in range(count)]

    @contextmanager
    def _engine(self) -> Iterator[Any]:
        """The library under `opensmile.Smile`, whose data frames take a third of the time for a short clip."""
        shared = _wheel_configs() / "shared"
        from opensmile.core.lib import OpenSMILE, OpenSmileException

        options = {
            "source": shared / "standard_external_wave_input.conf.inc",
            "sink": shared / "standard_external_data_output_single.conf.inc",
            "bufferModeRbConf": shared / "BufferModeRb.conf.inc",
            "frameModeFunctionalsConf": shared / "FrameModeFunctionals.conf.inc",
        }
        engine = OpenSMILE()
        try:
            engine.initialize(str(self.config), options, loglevel=0)
            yield engine
        except UnicodeEncodeError as error:
            raise InputError(f"{self.config}: openSMILE cannot open a path with non-ASCII letters") from error
        except OpenSmileException as error:
            raise InputError(
                f"{self.config}: openSMILE refused it ({error}). It must read the level 'wave' from the "
                "\\cm[source] include and write the level 'func' for the \\cm[sink] include"
            ) from error
        finally:
            engine.free()

    def _functionals(self, signal: np.ndarray) -> np.ndarray:
        rows: list[np.ndarray] = []
        with self._engine() as engine:
            engine.external_sink_set_callback("extsink", lambda row: rows.append(row.copy()))
            engine.external_audio_source_write_data("extsource", np.rint(signal * 32768).astype("<i2").tobytes())
            engine.external_audio_source_set_eoi("extsource")
            engine.run()
            if len(rows) > 1:
                raise InputError(f"{self.config}: it gives {len(rows)} rows for one clip, but one is needed")
            return rows[0] if rows else np.full(engine.external_sink_get_num_elements("extsink"), np.nan, np.float32)

    def embed(self, signals: Sequence[np.ndarray]) -> np.ndarray:
        # Never in the main thread, where openSMILE's callback would swallow Ctrl-C.
        with ThreadPoolExecutor(usable_cores()) as pool:
            rows = list(pool.map(self._functionals, signals))
        return np.stack(rows) if rows else np.empty((0, len(self.columns)), np.float32)

    def _batch(self, clips: Sequence[Clip], first: int) -> Batch:
        one_by_one = (decode([clip], position) for position, clip in enumerate(clips, first))
        return concatenate([as_batch(decoded, self.embed(decoded.signals)) for decoded in one_by_one])

    def stream(self, clips: Sequence[Clip]) -> Iterator[Batch]:
        from serjax.features.workers import in_processes

        # A fresh copy, so that thousands of column names are not sent with every batch.
        work = Smile(self.name, self.config)._batch
        return in_processes(work, clips, _CLIPS_A_BATCH, _FEWEST_CLIPS_FOR_WORKERS)
