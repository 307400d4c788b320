"""The tested cases one by one, for finding wrong labels. It names files and patients, and stays local."""
