"""The Transformer: fairseq's own weights, with faster ways to train and decode them."""
