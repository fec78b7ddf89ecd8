"""A package, so that the cluster and its environment variables end with these tests."""
