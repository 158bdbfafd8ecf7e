"""Who may call the server, and what a client cannot forge."""
