"""The ranks of distributed training, and their collectives."""
