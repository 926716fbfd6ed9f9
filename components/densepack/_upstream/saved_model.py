"""The insides of a SavedModel's graph."""

from pathlib import Path

from tensorflow.core.protobuf import saved_model_pb2

_HINT = "DisableCopyOnRead"


def suit_older_servers(graph: str) -> None:
    """Takes out an op that only spares memory while saving, and that servers before 2.9 lack."""
    model = saved_model_pb2.SavedModel.FromString(Path(graph).read_bytes())
    (meta,) = model.meta_graphs
    for function in meta.graph_def.library.function:
        for node in (node for node in function.node_def if node.op == _HINT):
            node.op = "NoOp"
            del node.input[:]
    listed = meta.meta_info_def.stripped_op_list.op
    for op in [op for op in listed if op.name == _HINT]:
        listed.remove(op)
    Path(graph).write_bytes(model.SerializeToString(deterministic=True))
