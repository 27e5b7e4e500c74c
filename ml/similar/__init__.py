"""Patient-like-me: the Fisher Information Network."""
