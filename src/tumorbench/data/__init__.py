"""Sources, image reading, manifests, phantoms and the packed store."""
