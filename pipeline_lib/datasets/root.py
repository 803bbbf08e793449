"""Checks on `data_root` that keep a user's photos out of git, and results in step with the photos."""

import os
import subprocess
from pathlib import Path

from pipeline_lib.core.errors import BowtieError


def holds_data(root: Path) -> bool:
    return any(not path.name.startswith(".") for path in root.iterdir())


def check_root(root: Path, dataset: str) -> None:
    if not root.is_dir():
        raise BowtieError(
            f"data_root is {str(root)!r}, which is not a folder. Give an absolute path: "
            "~ is not expanded, and a queued experiment runs in another folder."
        )
    if dataset == "builtin" and holds_data(root):
        raise BowtieError(
            f"data_root {root} holds files, but dataset is builtin, which would ignore them. "
            "Set dataset to cub, nabirds or folder, or set data_root to an empty folder."
        )
    if dataset in ("nabirds", "folder") and not holds_data(root):
        raise BowtieError(f"data_root {root} is empty; set it to the folder that holds your {dataset} data")

    problems = [
        f"{Path(parent, name)}: DVC does not notice changes in a linked folder; link its files or move it here"
        for parent, folders, _ in os.walk(root)
        for name in folders
        if Path(parent, name).is_symlink()
    ]
    # Git prints nothing for a folder outside this repository.
    unignored = ["git", "ls-files", "--others", "--exclude-standard", "--exclude=.gitkeep", "--", str(root)]
    if subprocess.run(unignored, capture_output=True, check=False).stdout:
        problems.append(f"{root}: `dvc exp run` would commit these files to git; add the folder to .gitignore")
    if problems:
        raise BowtieError("data_root cannot be used as it is:", problems)
