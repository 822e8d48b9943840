"""Newton's method, for the smooth losses."""
