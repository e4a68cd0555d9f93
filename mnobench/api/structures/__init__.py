"""What a model tells bounds about itself."""
