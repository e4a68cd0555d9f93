"""The formats of stored records, saved models, checkpoints, samples and exported data."""
