"""The process that analyses queued images."""
