"""The benchmark suite behind `dualgap bench`."""

from dualgap.benchmarks.own_data import benchmark

__all__ = ["benchmark"]
