"""What a solve returns, and how that is shown and saved."""
