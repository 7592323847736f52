"""Which features a search runs on. A session keeps to those that it began with."""

from picasso_gui.errors import InputError
from picasso_gui.experiments.label import LabelParameters
from picasso_gui.experiments.label_log import Features, SessionLog
from picasso_gui.files.collections.catalogue import Catalogue
from picasso_gui.files.collections.dinov2 import Descriptor, find_model
from picasso_gui.search.collection import Collection


class ModelMissingError(InputError):
    """DINOv2 is called for, and is not on this machine."""


def require_model(parameters: LabelParameters, catalogue: Catalogue) -> None:
    if catalogue.features is None and parameters.descriptor == "dinov2" and not find_model(parameters.model):
        raise ModelMissingError(
            "This was set up with DINOv2, which is not on this machine. Download it, give a model folder "
            "(--model), or go on with the weaker colour and gradients (--descriptor plain)."
        )


def features_of(parameters: LabelParameters, catalogue: Catalogue, items: Collection) -> Features:
    dimensions = items.features.shape[1]
    if catalogue.features is not None:
        return Features(kind="stored", dimensions=dimensions)
    has_model = parameters.descriptor != "plain" and find_model(parameters.model) is not None
    return Features(kind="dinov2" if has_model else "plain", dimensions=dimensions)


def descriptor_used(log: SessionLog, parameters: LabelParameters) -> Descriptor:
    """What the session last ran on. Version 1 recorded only what was asked for."""
    if log.features and (kind := log.features[-1].kind) != "stored":
        return kind
    return "dinov2" if parameters.descriptor == "auto" and "model" in log.paths else parameters.descriptor


def descriptor_to_resume(log: SessionLog, parameters: LabelParameters) -> Descriptor:
    """As before, except that DINOv2 is welcome in a Find, and in a Study that has no answers yet."""
    used = descriptor_used(log, parameters)
    may_improve = parameters.descriptor == "auto" and (parameters.task == "find" or not log.answers)
    return "auto" if used == "plain" and may_improve else used


def feature_notes(log: SessionLog, now: Features | None) -> list[str]:
    if now and log.features and now != log.features[-1]:
        return [f"The answers so far were given on {log.features[-1]}. The search now runs on {now}."]
    if now and log.answers and not log.features and now.kind != "stored":
        return [f"The session does not say which features it began with. The search now runs on {now}."]
    return []
