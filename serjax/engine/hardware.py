"""The devices to fit on, and the one memory budget."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax

from serjax.hosts import from_first_host

_SHARE_OF_MEMORY = 0.8
_IF_UNKNOWN = 2**34


@dataclass(frozen=True)
class Hardware:
    """`memory` is each accelerator's, or the main memory that CPU devices share."""

    devices: Sequence[Any]
    memory: int
    vectorize: bool

    @staticmethod
    def of(devices: Sequence[Any] | None, memory: int | None, vectorize: bool | None) -> "Hardware":
        devices = devices or jax.devices()
        is_cpu = devices[0].platform == "cpu"
        if memory is None:
            whole = _main_memory() if is_cpu else (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit")
            # Hosts must compile the same programs, so they go by one figure.
            memory = int(from_first_host(b"%d" % (_SHARE_OF_MEMORY * (whole or _IF_UNKNOWN))))
        # A core does best with one job at a time, whose data then stays in its cache.
        return Hardware(devices, memory, not is_cpu if vectorize is None else vectorize)

    def needs(self, program: jax.stages.Compiled, devices: int) -> int:
        """How much of the budget a program takes while it runs on so many devices."""
        sizes: Any = program.memory_analysis()
        sharing = devices if self.devices[0].platform == "cpu" else 1
        return sizes.argument_size_in_bytes + sharing * (sizes.temp_size_in_bytes + sizes.output_size_in_bytes)


def _main_memory() -> int | None:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else None
