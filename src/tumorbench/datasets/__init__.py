"""The user's folders, zips and tables, read as a dataset."""
