"""The AI steps' parts. Nothing here imports the `ai` extra until a step or a test button needs it."""
