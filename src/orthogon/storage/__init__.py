"""The one file format, and what keeps stored objects opening as the code changes."""
