"""What every package stands on: errors, storage, seeds, pixels, timm backbones, device and precision."""
