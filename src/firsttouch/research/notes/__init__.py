"""What a reader of a study should be told, by subject."""
