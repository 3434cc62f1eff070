"""Import and build components, and identify the code that they depend on."""
