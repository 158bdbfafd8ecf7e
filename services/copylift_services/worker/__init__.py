"""The worker: a small process that keeps the schedules, and one that runs the jobs of each lane."""
