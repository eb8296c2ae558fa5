"""A made-up trigger type, which `test_new_type.py` puts among the real ones."""
