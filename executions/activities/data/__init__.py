"""Activities that query, reshape and send data."""
