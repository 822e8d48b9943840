"""Where w lives: over the columns of X, or in a kernel's feature space."""
