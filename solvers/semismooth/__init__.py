"""The augmented Lagrangian with semismooth Newton steps, for piecewise quadratic losses."""
