"""One module for each language, and their registry."""
