"""Copies, patient links, groups and splits."""
