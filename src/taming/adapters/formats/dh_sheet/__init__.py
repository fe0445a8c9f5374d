"""DH tables as they are published: in CSV, in Markdown or in plain columns."""
