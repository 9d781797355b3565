"""Word translation probabilities, learned from parallel text without torch."""
