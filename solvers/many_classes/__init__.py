"""Multinomial regression, as a plug-in of the smooth Newton driver."""
