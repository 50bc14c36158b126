"""Results as people read them: tables for a terminal, and pages that need no network."""
