"""What `mnobench data inspect` prints. Only this package guesses."""
