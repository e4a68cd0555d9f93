"""From an architecture and a data set to a trained model."""
