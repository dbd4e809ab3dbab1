"""Cameras: reading several at once, through outages, and showing them in a browser."""
