"""Calling the user's data code: in this process, on threads or in worker processes."""
