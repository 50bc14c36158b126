"""Whole pieces of research: a study, a sweep over settings, and an audit for look-ahead."""
