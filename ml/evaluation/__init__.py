"""Measures of detection, overlap, faithfulness and speed."""
