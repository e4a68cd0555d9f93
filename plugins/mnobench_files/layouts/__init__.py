"""From named arrays to numbered samples of alpha, u and y."""
