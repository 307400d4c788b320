"""Scores, intervals, paired tests and profiling."""
