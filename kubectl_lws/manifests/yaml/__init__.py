"""Text to documents and back."""
