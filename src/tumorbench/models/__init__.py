"""Architectures, checkpoints and their forward pass."""
