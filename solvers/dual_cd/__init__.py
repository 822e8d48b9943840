"""Dual coordinate descent, for sparse and wide data."""
