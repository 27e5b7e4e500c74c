"""Fine-tuning, calibration and export of a bundle."""
