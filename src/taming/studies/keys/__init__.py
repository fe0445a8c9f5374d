"""The tables that several kinds of study share: `system` and `starts`."""
