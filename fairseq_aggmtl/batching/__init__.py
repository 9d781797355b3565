"""Sampling an epoch, and planning and packing its minibatches."""
