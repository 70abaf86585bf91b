"""Proofs: the optimum in fractions, or in intervals for the RBF kernel, and files that anyone can recheck."""
