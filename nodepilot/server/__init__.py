"""Start-up, the supervisor and the web server."""
