"""The eight pages, and the sections of the longer ones."""
