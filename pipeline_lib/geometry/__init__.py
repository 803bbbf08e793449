"""Cameras, meshes and rendering. Frames and units are in docs/conventions.md."""
