"""What the API objects mean: models, quantities, selectors and well-known keys. Nothing here does I/O."""
