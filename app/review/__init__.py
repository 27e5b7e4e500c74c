"""One reader's work on one case: what they see, what they record, and its snapshots."""
