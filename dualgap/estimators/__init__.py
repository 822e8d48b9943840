"""scikit-learn estimators: its parameters and attributes, over certified solves."""
