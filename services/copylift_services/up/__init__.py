"""Running the services together."""
