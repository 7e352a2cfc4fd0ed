"""A synthetic dive, for trying the product with no footage."""
