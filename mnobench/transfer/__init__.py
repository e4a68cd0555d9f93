"""`start_from`: a fit that begins with the weights of a saved model or of another cell."""
