"""The data folder and the database."""
