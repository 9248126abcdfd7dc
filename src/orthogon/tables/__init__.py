"""What the cells of a table mean, in any file or frame. docs/tables.md has the rules."""
