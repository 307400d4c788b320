"""Intervals and tests that respect groups of related images."""
