"""What readers see and record."""
