"""A case itself: its results, its truth, its history, and who has been shown what."""
