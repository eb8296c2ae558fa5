"""The designer's page and routes. `src` holds its TypeScript."""
