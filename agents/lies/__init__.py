"""What liars say, and how honest agents defend themselves."""
