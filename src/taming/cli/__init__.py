"""The command line: it parses, calls the app layer, and prints."""
