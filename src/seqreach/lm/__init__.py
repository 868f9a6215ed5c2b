"""Language models: their files, their loading, and fast products with their weights."""
