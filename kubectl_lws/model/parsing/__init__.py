"""From a document to the typed set."""
