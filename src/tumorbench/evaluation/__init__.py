"""A trained model's scores on held-out images, its metrics, its card and its cost."""
