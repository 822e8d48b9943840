"""Proximal Newton on working sets, for the penalties that set coefficients to zero."""
