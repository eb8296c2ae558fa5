"""One module per activity type, in a folder per subject. Each registers its type at start-up."""
