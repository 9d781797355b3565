"""Presets, experiments over systems and seeds, their reports, and pairwise sheets."""
