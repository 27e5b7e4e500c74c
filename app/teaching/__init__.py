"""Teaching sets, and how readers did on them."""
