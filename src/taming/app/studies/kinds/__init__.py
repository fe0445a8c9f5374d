"""One module for each kind of study, named after the kind."""
