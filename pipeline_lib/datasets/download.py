"""Downloading CUB-200-2011 from its publisher."""

import hashlib
import http.client
import shutil
import tarfile
import urllib.request
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from pipeline_lib.core.errors import BowtieError
from pipeline_lib.core.storage import atomic


class Archive(NamedTuple):
    name: str
    url: str
    sha256: str


CUB_ARCHIVES = (
    Archive(
        "CUB_200_2011.tgz",
        "https://data.caltech.edu/records/65de6-vp158/files/CUB_200_2011.tgz?download=1",
        "0c685df5597a8b24909f6a7c9db6d11e008733779a671760afef78feb49bf081",
    ),
    Archive(
        "segmentations.tgz",
        "https://data.caltech.edu/records/w9d68-gec53/files/segmentations.tgz?download=1",
        "dc77f6cffea0cbe2e41d4201115c8f29a6320ecb04fffd2444f51b8066e4b84f",
    ),
)


def unpack(archive: Archive, downloads: Path, destination: Path) -> None:
    """Unpack the archive, fetching it first unless `downloads` holds a copy with the right checksum."""
    path = downloads / archive.name
    if not path.exists() or _sha256(path) != archive.sha256:
        _download(archive, path)
    with tarfile.open(path) as tar:
        # Python has no `filter=` before 3.11.4. The checksum has passed, and only plain files are written all the same.
        for member in tar:
            target = (destination / member.name).resolve()
            if (
                member.isfile()
                and target.is_relative_to(destination.resolve())
                and (content := tar.extractfile(member))
            ):
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(content.read())


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _download(archive: Archive, path: Path) -> None:
    remedy = f"Try again, save the file as {path} yourself, or set data_root to a copy of the data set."
    request = urllib.request.Request(archive.url, headers={"User-Agent": "bowtie"})
    with atomic(path) as partial:
        try:
            with (
                urllib.request.urlopen(request, timeout=60) as response,
                tqdm.wrapattr(response, "read", total=response.length, desc=archive.name) as source,
                partial.open("wb") as file,
            ):
                shutil.copyfileobj(source, file)
        except (OSError, http.client.HTTPException) as error:
            raise BowtieError(f"Cannot download {archive.url}: {error}. {remedy}") from error
        if (found := _sha256(partial)) != archive.sha256:
            raise BowtieError(f"{archive.url} has the checksum {found}, not {archive.sha256}. {remedy}")
