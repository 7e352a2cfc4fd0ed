"""Starting a network from another's weights, and keeping the classes that the new data does not teach."""

import logging
from dataclasses import replace

import torch

from luieo_edge.core.spec import ModelSpec
from luieo_edge.core.text import class_key
from luieo_edge.models.checkpoint import build
from luieo_edge.models.network import Network

log = logging.getLogger(__name__)

SILENT = -20.0  # The logit of a class that a head leaves to another.
CLASS_LAYERS = "heads.classes."


def own_classes(network: Network) -> list[bool]:
    """For each class, whether the head that learns finds it, and not a frozen copy."""
    if not network.switches.get("kept"):
        return [True] * len(network.spec.classes)
    return [bias > SILENT / 2 for bias in network.get_parameter(f"{CLASS_LAYERS}0.bias").tolist()]


def continued(old: Network, spec: ModelSpec, taught: set[str] | None, keep: bool) -> Network:
    """A network of `spec` that starts from `old`. To `keep` its other classes, a frozen copy goes on finding them.

    `taught` holds the keys of the classes that the new data teaches. None leaves the heads as they are.
    """
    keys, depth = [class_key(name) for name in old.spec.classes], int(old.switches.get("kept", 0))
    own = {key for key, is_own in zip(keys, own_classes(old), strict=True) if is_own}
    taught = own if taught is None else taught
    left = [name for name, key in zip(old.spec.classes, keys, strict=True) if key not in taught]
    keep = keep and bool(left) and "kept" in old.SWITCHES
    deeper = keep and bool(own - taught)
    if keep:
        spec = replace(spec, classes=(*old.spec.classes, *(n for n in spec.classes if class_key(n) not in keys)))
        log.info("Keeping %s as they are. Without them, --no-keep-classes gives a faster model", ", ".join(left))
    elif dropped := [name for name in left if class_key(name) not in map(class_key, spec.classes)]:
        log.warning("The new model will not find: %s", ", ".join(dropped))
    switches = {name: value for name, value in spec.switches.items() if name != "kept"}
    new = build(replace(spec, switches=switches | ({"kept": depth + deeper} if keep else {})))
    source, unfit = old.state_dict(), set()
    for name, tensor in new.state_dict().items():
        frozen = name.startswith("kept.")
        given = source.get(name.removeprefix("kept.") if deeper else name)
        if CLASS_LAYERS in name:
            for row, key in enumerate(map(class_key, new.spec.classes)):
                if keep and frozen == (key in taught):
                    tensor[row] = SILENT if name.endswith("bias") else 0
                elif given is not None and key in (keys if frozen else own):
                    tensor[row] = given[keys.index(key)]
        elif given is not None and tensor.shape == given.shape:
            tensor.copy_(given)
        elif torch.is_floating_point(tensor):
            unfit.add(".".join(name.split(".")[:2]))
    if unfit:
        log.warning("These parts start untrained, as the old weights do not fit them: %s", ", ".join(sorted(unfit)))
    return new
