"""Errors, values and random numbers, which every other part uses."""
