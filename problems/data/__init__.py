"""Reading and validating the caller's data, and row-block access to X."""
