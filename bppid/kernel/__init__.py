"""The compiled loop. It knows nothing of files, pandas or python-control."""
