"""Readers' ROIs against the overlays, over all cases."""
