"""Run the command line as ``python -m bppid``."""

from bppid.cli import main

main()
