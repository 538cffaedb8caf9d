"""Many runs of scenarios: planned as blocks, shared among workers, and gathered in a table."""
