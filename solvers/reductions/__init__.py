"""Methods that turn a problem into another that has a solver."""
