"""The losses and optimizers of the shared trainer."""
