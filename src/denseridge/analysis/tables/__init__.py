"""The content, layout and rendering of tables."""
