"""Heat maps: drawing them, scoring them, and choosing a method on validation images."""
