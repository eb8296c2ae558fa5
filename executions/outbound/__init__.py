"""Calls to other systems over HTTP and SMTP. They work inside a step and outside one."""
