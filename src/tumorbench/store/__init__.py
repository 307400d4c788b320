"""The store: every image of a study, decoded and framed once."""
