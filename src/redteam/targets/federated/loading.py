"""Building the target's module, and checking that it fits the data."""

import copy
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from redteam.core.copies import place
from redteam.core.errors import InputError, describe
from redteam.core.graphs import Graph, Schema
from redteam.graphs.tensors import arguments, collate
from redteam.targets.federated.files import read_tensors
from redteam.targets.federated.models import GraphNetwork
from redteam.targets.federated.spec import FederatedSpec
from redteam.targets.functions import UserFunction
from redteam.training.seeds import seeded

_PROBE_NODES = 5


def load_model(spec: FederatedSpec, schema: Schema, folder: Path) -> nn.Module:
    """In evaluation mode, since dropout would hide from the audit what a curious server can model."""
    with seeded(spec.seed):
        model = _build(spec, schema, folder).to("cpu", torch.float32).eval()
        _probe(model, spec, schema)  # This also gives lazy layers their weights.
    if spec.weights:
        model.load_state_dict(read_tensors(place(folder, spec.weights), model.state_dict()))
    return model


def _build(spec: FederatedSpec, schema: Schema, folder: Path) -> nn.Module:
    if spec.built_in:
        if spec.readout == "pooled" and schema.task == "node":
            raise InputError("target.readout: a pooled readout cannot classify nodes; use `nodes`")
        heads = spec.heads if spec.model == "gat" else None
        return GraphNetwork(schema, spec.width, spec.depth, heads, pooled=spec.readout == "pooled")
    source = UserFunction(spec.model, folder).load() if isinstance(spec.model, str) else spec.model
    try:
        model = source if isinstance(source, nn.Module) else _call(source, schema)
    except Exception as error:
        raise InputError(f"target.model: {spec.model_name} failed: {describe(error)}") from error
    if not isinstance(model, nn.Module):
        raise InputError(f"target.model: {spec.model_name} returned a {type(model).__name__}, not a module")
    return copy.deepcopy(model)


def _call(function: Callable[..., Any], schema: Schema) -> Any:
    required = sum(
        p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        for p in inspect.signature(function).parameters.values()
    )
    return function(*(len(schema.mean), schema.classes)[:required])


def _probe(model: nn.Module, spec: FederatedSpec, schema: Schema) -> None:
    edges = np.array([(node, node + 1) for node in range(_PROBE_NODES - 1)])
    chain = Graph(np.zeros((_PROBE_NODES, len(schema.mean))), edges, np.zeros(1, dtype=np.int64))
    place = f"target.model: {spec.model_name}"
    try:
        with torch.no_grad():
            output = model(*arguments(model, *collate([chain, chain], schema)))
            shape = tuple(output.shape)
    except Exception as error:
        raise InputError(
            f"{place} cannot run on nodes with {len(schema.mean)} features: {describe(error)}. Its forward"
            " must take (x, edge_index, batch), (x, edge_index) or (data), and return logits"
        ) from error
    rows = 2 * _PROBE_NODES if schema.task == "node" else 2
    if shape[:1] != (rows,):
        raise InputError(f"{place} must give a row of logits for each {schema.task}, as the data has labels")
    outputs = output.numel() // rows
    if max(outputs, 2) < schema.classes:
        raise InputError(f"{place} gives {outputs} logits, and the data has {schema.classes} classes")
    if outputs == 1 and spec.loss != "bce":
        raise InputError(f"{place} gives one logit, which needs `loss: bce`")
    if not any(value.requires_grad for value in model.parameters()):
        raise InputError(f"{place} has no trainable parameter")
