"""`compare`: one problem by several routes, each checked against the others."""
