"""Batch-time transforms of training examples."""
