"""What all pages share. Each is one file, with its pictures inside it."""

import base64
import io
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image


def render_page(template: Path, **values: object) -> str:
    """The template may use those in this package's pages/."""
    loader = FileSystemLoader([template.parent, Path(__file__).with_name("pages")])
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    return environment.get_template(template.name).render(values)


def inline_jpeg(picture: Image.Image, quality: int = 88) -> str:
    """In base 64, without any of the picture's metadata."""
    buffer = io.BytesIO()
    picture.convert("RGB").save(buffer, "JPEG", quality=quality, icc_profile=None, comment=b"")
    return base64.b64encode(buffer.getvalue()).decode()
