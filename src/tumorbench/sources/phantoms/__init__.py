"""Synthetic heads, whose ground truth is known."""
