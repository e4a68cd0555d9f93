"""Tasks that a card sets on a family's samples. Each is one package behind `base.Task`."""
