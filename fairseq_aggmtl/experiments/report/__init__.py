"""From the cells of an experiment to its findings, and on to Markdown, LaTeX, JSON and HTML."""
