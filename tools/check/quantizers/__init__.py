"""How stored_types.py drives each library."""
