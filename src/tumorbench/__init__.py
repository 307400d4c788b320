"""Train, compare and explain brain-MRI tumour classifiers. Research software, not a medical device."""

__version__ = "0.2.0.dev0"
