"""A user's convex constraints on (w, b): their conic form, prices and conflicts."""
