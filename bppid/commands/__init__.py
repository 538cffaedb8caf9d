"""The commands, a file for each tool. Each imports what it needs only when it runs."""
