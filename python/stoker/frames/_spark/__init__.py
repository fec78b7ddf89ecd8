"""The frame operations on Spark."""
