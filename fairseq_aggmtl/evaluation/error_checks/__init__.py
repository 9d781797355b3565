"""Rules that compare a translation with its source, and find errors that BLEU hardly reflects."""
