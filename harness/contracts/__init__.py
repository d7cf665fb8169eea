"""What a role is told, and what it must answer."""
