"""The next moves of a whole set."""
