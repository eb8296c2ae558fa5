"""The parts of the resources' pages and routes that need runs or connectors, such as connection tests."""
