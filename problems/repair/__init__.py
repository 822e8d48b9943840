"""The untrusted part of judging: it makes a proposal feasible and complete."""
