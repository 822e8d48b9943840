"""Kernel functions, and products with their matrices."""
