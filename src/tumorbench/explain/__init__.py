"""Heat maps, and their scoring against tumour masks."""
