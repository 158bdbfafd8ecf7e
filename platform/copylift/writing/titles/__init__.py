"""Short titles for small screens."""
