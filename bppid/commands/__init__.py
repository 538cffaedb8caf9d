"""The longer commands, one to a file. Each imports what it needs only when it runs."""
