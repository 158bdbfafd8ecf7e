"""Finding a pretrained model: a folder, or a name on the Hugging Face Hub."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import huggingface_hub
from huggingface_hub.utils import logging
from huggingface_hub.utils.tqdm import disable_progress_bars

from copylift.errors import UnavailableError

NEEDED_FILES = ["*.json", "model*.safetensors", "*.model", "vocab.txt", "*.jinja"]


def fetch(
    name: str, revision: str | None = None, setting: str = "COPYLIFT_WRITER_MODEL or COPYLIFT_ENCODER_MODEL"
) -> Path:
    """The folder of a model's files, downloaded if need be. A Hub model's is named for its revision."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder.resolve()
    disable_progress_bars()
    logging.set_verbosity_error()
    try:
        return Path(huggingface_hub.snapshot_download(name, revision=revision, allow_patterns=NEEDED_FILES))
    except Exception as error:  # the Hub's, HTTP and file errors share no base class
        raise UnavailableError(
            f"The model {name} is not a folder and could not be downloaded ({_first_line(error)}). Check its "
            f"name and the network, or name a folder in {setting}."
        ) from None


def pinned(name: str, folder: Path) -> dict[str, str | None]:
    """For a model's report: its weights fit this very encoder, so a newer one must not take its place."""
    is_folder = Path(name).expanduser().is_dir()
    return {
        "encoder": str(folder) if is_folder else name,
        "encoder_revision": None if is_folder else folder.name,
    }


@contextmanager
def loading(folder: Path) -> Iterator[None]:
    """Load quietly, and name the folder if it holds the wrong thing."""
    from safetensors import SafetensorError
    from transformers.utils import logging as library_logging

    library_logging.set_verbosity_error()
    library_logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError, SafetensorError) as error:
        if os.strerror(errno.ENOSPC) in str(error):  # safetensors gives no error number
            raise UnavailableError("The disk is full, so the model was not saved. Free some space.") from None
        raise UnavailableError(
            f"Cannot load the model in {folder} ({_first_line(error)}). The writer must be a T5 model, the "
            "teacher an instruct model and the encoder a sentence encoder, each with safetensors weights."
        ) from None


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].split(". ")[0].rstrip(".")
