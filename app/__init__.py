"""What a site stores and does: cases, annotations, reports, accounts and jobs."""
