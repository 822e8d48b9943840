"""The benchmark suite behind `dualgap bench`."""
