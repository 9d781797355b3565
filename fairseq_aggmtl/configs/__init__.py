"""A Hydra config for each preset. `make configs` generates them from experiments/presets.py."""
