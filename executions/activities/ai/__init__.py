"""Activities that ask a language model."""
