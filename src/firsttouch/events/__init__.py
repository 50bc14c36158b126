"""Events: the bars on which trades begin."""
