"""The server that a live shop calls."""
