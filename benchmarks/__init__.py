"""Side-by-side measurements against other toolkits; see docs/performance.md."""
