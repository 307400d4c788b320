"""A study's settings: `params.yaml`, the recipes, and what they mean for each model."""
