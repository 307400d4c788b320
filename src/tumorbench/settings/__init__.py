"""Typed, validated settings: one run's, the recipes, and a whole study's."""
