"""Raw text to token ids and back: pre-tokenization, truecasing and BPE."""
