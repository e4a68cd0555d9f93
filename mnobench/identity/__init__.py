"""What a result depends on: digests of settings, code and files, and the cache keyed by them."""
