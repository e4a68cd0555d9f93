"""A prefix code for the weights of a model."""
