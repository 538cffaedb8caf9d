"""The rows of the speed table, and the peers that they are measured against."""
