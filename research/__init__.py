"""Baselines, and comparisons with the stock libraries. Nothing in the product depends on them."""
