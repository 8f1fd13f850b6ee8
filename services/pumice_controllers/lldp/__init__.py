"""Records on each Node which switches it is cabled to."""
