"""DataFlow, and its sources in Python."""
