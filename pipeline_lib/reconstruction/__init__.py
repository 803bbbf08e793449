"""Masks, textured meshes and the pictures rendered from them."""
