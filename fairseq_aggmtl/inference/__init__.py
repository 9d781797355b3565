"""Translating with checkpoints and exports, and producing exports and averages."""
