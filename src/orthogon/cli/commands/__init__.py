"""One file for each command, which parses its flags, calls the library and shows the result."""
