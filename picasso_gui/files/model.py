"""Finding the weights of DINOv2. Only `download_model` uses the network."""

import threading
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any, Literal

from picasso_gui import progress
from picasso_gui.errors import InputError

Descriptor = Literal["auto", "dinov2", "plain"]
PLAIN_NOTE = "Pictures are compared by plain colour and gradients, which is weaker than DINOv2."
REPOSITORY = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
WEIGHTS = "model.safetensors"
SIZE = 88_249_960


def find_model(folder: str | Path | None = None) -> Path | None:
    """The weights in `folder`, or with no folder those in the Hugging Face cache, if they are there."""
    if folder is None:
        from huggingface_hub import try_to_load_from_cache

        cached = try_to_load_from_cache(REPOSITORY, WEIGHTS, revision=REVISION)
        return Path(cached) if isinstance(cached, str) else None
    path = Path(folder).expanduser()
    weights = path if path.is_file() else path / WEIGHTS
    if not weights.is_file():
        raise InputError(f"There is no {WEIGHTS} in {path}. Choose a folder that holds {REPOSITORY}.")
    return weights


def download_model() -> Path:
    """Fetch the weights into the Hugging Face cache, unless they are there. Ask the user first."""
    if weights := find_model():
        return weights
    download = _Download()
    # A stalled connection must hold up neither a cancel nor the closing of the app.
    threading.Thread(target=download.run, name="model-download", daemon=True).start()
    try:
        while not wait([download.outcome], timeout=0.05).done:
            megabytes = f"{download.received / 1e6:.0f} of {SIZE / 1e6:.0f} MB"
            progress.report(f"Downloading DINOv2: {megabytes}", download.received / SIZE)
    finally:
        download.is_wanted = False
    if error := download.outcome.exception():
        reason = getattr(error, "strerror", None) or type(error).__name__
        raise InputError(
            f"Could not download DINOv2 ({reason}). Check the connection and the free disk space, "
            f"or choose a model folder that holds the {WEIGHTS} of {REPOSITORY}."
        ) from error
    return download.outcome.result()


class _Download:
    def __init__(self) -> None:
        self.received = 0.0
        self.is_wanted = True
        self.outcome: Future[Path] = Future()

    def run(self) -> None:
        try:
            self.outcome.set_result(self._fetch())
        except (Exception, progress.Cancelled) as error:
            self.outcome.set_exception(error)

    def _fetch(self) -> Path:
        from huggingface_hub import constants, hf_hub_download
        from huggingface_hub.utils.tqdm import tqdm

        download = self

        class Meter(tqdm):
            monitor_interval = 0

            def __init__(self, **options: Any) -> None:
                super().__init__(**options | {"disable": True})  # type: ignore[no-untyped-call]

            def update(self, n: float | None = 1) -> None:
                download.received += n or 0
                if not download.is_wanted:
                    raise progress.Cancelled

        # Plain HTTP calls the meter on this thread, where it can end the transfer; Xet calls it on its own.
        before = constants.HF_HUB_DISABLE_XET, constants.DOWNLOAD_CHUNK_SIZE
        constants.HF_HUB_DISABLE_XET, constants.DOWNLOAD_CHUNK_SIZE = True, 2**18
        try:
            return Path(
                hf_hub_download(REPOSITORY, WEIGHTS, revision=REVISION, token=False, tqdm_class=Meter)
            )
        finally:
            constants.HF_HUB_DISABLE_XET, constants.DOWNLOAD_CHUNK_SIZE = before
