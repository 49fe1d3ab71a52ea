"""This process's place among those joined by `jax.distributed`, without importing JAX where it is not in use."""

import sys


def host_share() -> tuple[int, int]:
    """This process's number, and how many there are."""
    jax = sys.modules.get("jax")
    if jax is None or not jax.distributed.is_initialized():
        return 0, 1
    return jax.process_index(), jax.process_count()


def wait_for_hosts(task: str) -> None:
    from jax.experimental import multihost_utils

    multihost_utils.sync_global_devices(task)
