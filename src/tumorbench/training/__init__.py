"""The training loop, its augmentation and losses, calibration and tuning."""
