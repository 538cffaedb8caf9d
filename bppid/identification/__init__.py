"""Fitting a low-order model with dead time to a log, by output error."""
