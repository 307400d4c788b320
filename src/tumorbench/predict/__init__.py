"""Use a trained model on new files."""

from tumorbench.predict.prediction import Prediction
from tumorbench.predict.predictor import Predictor

__all__ = ["Prediction", "Predictor"]
