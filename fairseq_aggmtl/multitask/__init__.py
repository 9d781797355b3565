"""Tasks, directions, tags and corpus selection."""
