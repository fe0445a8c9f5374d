"""The one place that picks adapters: the facade, scenes and studies."""
