"""Accounts, credentials, guards and the audit log."""
