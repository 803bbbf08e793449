"""From a photo to features: finding the object, frozen backbones, the teacher and the student."""
