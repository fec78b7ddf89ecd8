"""Clients of object stores. Each call is one attempt; the core retries, caches and reads ahead."""
