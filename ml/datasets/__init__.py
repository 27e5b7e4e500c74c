"""The dataset folder format."""
