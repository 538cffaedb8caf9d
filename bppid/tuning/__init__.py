"""Fixed PID: what a design is told, loop analysis, tuning rules and the optimum."""
