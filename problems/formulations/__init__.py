"""The public problems, each a loss and a penalty on validated data."""
