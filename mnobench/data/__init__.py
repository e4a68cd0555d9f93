"""The samples of a card and a seed. Nothing here knows a model or a job."""
