"""What every picture shares: the style, panels, meshes and the animation writer."""
