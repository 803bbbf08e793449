"""The built-in data set: procedural 3D birds with true masks, keypoints and cameras."""
