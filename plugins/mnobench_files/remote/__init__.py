"""Files that a card gets from elsewhere: where they lie, and how they are downloaded."""
