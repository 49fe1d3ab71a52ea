"""Prints the seconds that features of decoded clips take, once each side is warm.

Usage: python decoded.py ours|peer SET FOLDER
"""

import functools
import multiprocessing
import sys
import timeit
from pathlib import Path

import soundfile
from extraction import of_signal

if __name__ == "__main__":
    side, name, folder = sys.argv[1:]
    signals = [soundfile.read(path, dtype="float32")[0] for path in sorted(Path(folder).rglob("*.mp3"))[:1000]]
    if side == "ours":
        import serjax
        from serjax.features.acoustic import Acoustic

        serjax.configure()
        work = Acoustic(name).embed
    else:
        work = functools.partial(multiprocessing.Pool().map, functools.partial(of_signal, name), chunksize=16)
    work(signals[:64])
    print(timeit.timeit(lambda: work(signals), number=1))
