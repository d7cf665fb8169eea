"""What each research role is told."""
