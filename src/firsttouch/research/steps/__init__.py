"""The steps of a run. Each takes the trades table and one group of settings, and adds columns."""
