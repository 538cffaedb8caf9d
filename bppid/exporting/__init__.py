"""A trained controller as C99, with its self-test and a gain schedule."""
