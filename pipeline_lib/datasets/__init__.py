"""Reading, splitting and cropping photos."""
