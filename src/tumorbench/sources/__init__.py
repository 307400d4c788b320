"""The named datasets: what each one is, and how to get it."""
