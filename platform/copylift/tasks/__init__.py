"""What the worker does: each kind of job, its schedule, and running it."""
