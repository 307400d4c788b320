"""Copies, neighbouring slices and shared patients, joined into groups."""
