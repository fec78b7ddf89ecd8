"""The kinds of frame that are worked on in this process."""
