"""What joins the stages: plans, fingerprints, the user's files and the training jobs."""
