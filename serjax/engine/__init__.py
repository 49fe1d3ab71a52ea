"""Fitting jobs: devices, hosts, the memory budget and checkpoints."""
