"""Queued work and notices, with their state in Postgres."""
