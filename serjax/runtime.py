"""Process-wide settings. Nothing applies them unasked: the command line and experiment scripts call `configure`."""

import functools
import glob
import logging
import os
import re
import sys
import warnings
from pathlib import Path
from typing import Any

from serjax.errors import InputError
from serjax.files import cache_folder
from serjax.hosts import wait_for_hosts
from serjax.progress import log

_MOST_CPU_DEVICES = 32
_DAMAGED_PROGRAM = "Error reading persistent compilation cache entry for '(.+?)'"


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def configure(*, cpu_devices: int | None = None, distributed: bool = False, verbose: bool = True) -> None:
    """Sets this process up for speed. Call it before anything computes with JAX.

    It makes each core a JAX device, so that members and seeds can be split among them, keeps compiled programs in
    the cache, and shows progress. A JAX setting already made in the environment is left as it is.

    Args:
        cpu_devices: How many CPU devices to make, instead of one a core.
        distributed: Join other processes through `jax.distributed`. SLURM and Open MPI are detected. Elsewhere set
            `JAX_COORDINATOR_ADDRESS`, `SERJAX_PROCESSES` and `SERJAX_PROCESS`.
        verbose: Show progress on standard error, and not only warnings.
    """
    settings: dict[str, object] = {
        "jax_compilation_cache_dir": str(cache_folder() / "programs"),
        "jax_persistent_cache_min_compile_time_secs": 0.0,
    }
    if "xla_force_host_platform_device_count" not in os.environ.get("XLA_FLAGS", ""):
        settings["jax_num_cpu_devices"] = cpu_devices or min(usable_cores(), _MOST_CPU_DEVICES)
    for name, value in settings.items():
        if name.upper() in os.environ:
            continue
        if "jax" in sys.modules:
            _update(name, value)
        else:  # JAX reads these when it is imported, which a command that needs no JAX then never pays for.
            os.environ[name.upper()] = str(value)
    if not log.handlers:
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("serjax: %(message)s"))
        log.addHandler(handler)
        log.propagate = False
    log.setLevel(logging.INFO if verbose else logging.WARNING)
    _heal_damaged_programs()
    if distributed:
        _join_hosts()


def _join_hosts() -> None:
    import jax

    try:
        count, index = (int(os.environ[n]) if n in os.environ else None for n in ("SERJAX_PROCESSES", "SERJAX_PROCESS"))
        jax.distributed.initialize(num_processes=count, process_id=index)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"no cluster was found to join ({error}). Start under SLURM or Open MPI, or set JAX_COORDINATOR_ADDRESS, "
            "SERJAX_PROCESSES and SERJAX_PROCESS"
        ) from error
    # The first collective times out after 30 seconds, so it comes before any work that could part the hosts.
    wait_for_hosts("start")


@functools.cache
def _heal_damaged_programs() -> None:
    """JAX warns of a damaged program and compiles it again, but stores the new one only if the old is gone."""
    show = warnings.showwarning

    def remove_or_show(message: Warning | str, *where: Any, **more: Any) -> None:
        if damaged := re.match(_DAMAGED_PROGRAM, str(message)):
            for path in Path(sys.modules["jax"].config.jax_compilation_cache_dir).glob(
                f"{glob.escape(damaged[1])}-*-cache"
            ):
                path.unlink(missing_ok=True)
        else:
            show(message, *where, **more)

    warnings.filterwarnings("always", _DAMAGED_PROGRAM)
    warnings.showwarning = remove_or_show


def _update(name: str, value: object) -> None:
    import jax

    try:
        jax.config.update(name, value)
    except RuntimeError:
        log.warning("JAX has already started, so its devices stay as they are. Call configure() first")
