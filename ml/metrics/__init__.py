"""Overlaps, and figures with intervals."""
