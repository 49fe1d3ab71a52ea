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


def from_first_host(content: bytes) -> bytes:
    """The first host's bytes, on every host. All must call it."""
    if host_share()[1] == 1:
        return content
    import numpy as np
    from jax.experimental.multihost_utils import broadcast_one_to_all

    size = int(broadcast_one_to_all(np.uint32(len(content))))
    padded = np.frombuffer(content[:size].ljust(size), np.uint8)
    return np.asarray(broadcast_one_to_all(padded), np.uint8).tobytes() if size else b""
