"""What happens to raw text before and after the search. Needs no torch."""
