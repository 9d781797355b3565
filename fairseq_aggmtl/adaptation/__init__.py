"""Adapting a trained model to a domain: the logic of recipes/adapt_model.sh."""
