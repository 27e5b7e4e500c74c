"""Copying, checking and restoring a site."""
