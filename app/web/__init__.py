"""The web app: its guard, routes and replies."""
