"""The bundled kinds of study. `registry` lists them."""
