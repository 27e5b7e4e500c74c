"""Receiving from, searching and sending to a PACS."""
