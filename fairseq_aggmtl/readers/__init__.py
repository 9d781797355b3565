"""One module for each file format that users supply."""
