"""Train, compare and explain brain-MRI tumour classifiers. Research software, not a medical device."""
