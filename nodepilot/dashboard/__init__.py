"""The admin's home page. It reads every app, so it belongs to none of them."""
