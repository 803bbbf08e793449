"""Self-paced selection of renders (Imaginary 3D, sections 3.3 and 3.4)."""
