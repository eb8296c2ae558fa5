"""What the designer reads of runs."""
