"""How figures, tables and tokens look."""
