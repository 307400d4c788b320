"""How good a trained model's heat maps are on the test images."""
