"""Fits the stages of ``recipes/train_best_model.sh`` to a corpus and a time limit."""
