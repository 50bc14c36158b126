"""The steps of the pipeline. Each takes the trades table and one group of settings, and adds columns."""
