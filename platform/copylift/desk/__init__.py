"""What a person at the dashboard reads and does: paged read models, and actions that check their role."""
