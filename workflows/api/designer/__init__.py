"""Routes that only the designer calls. They change with it, so the API's schema leaves them out."""
