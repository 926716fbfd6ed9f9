"""Training on several workers, which `TF_CONFIG` describes as Vertex AI and Kubeflow set it."""

import functools

import tensorflow as tf


def _cluster() -> tf.distribute.cluster_resolver.ClusterResolver:
    """A TFJob may call its chief `master`, a name that TensorFlow's strategy refuses."""
    given, names = tf.distribute.cluster_resolver.TFConfigClusterResolver(), {"master": "chief"}
    jobs = {names.get(job, job): tasks for job, tasks in given.cluster_spec().as_dict().items()}
    return tf.distribute.cluster_resolver.SimpleClusterResolver(
        tf.train.ClusterSpec(jobs),
        task_type=names.get(given.task_type, given.task_type),
        task_id=given.task_id,
        num_accelerators={"GPU": len(tf.config.list_physical_devices("GPU"))},
        rpc_layer=given.rpc_layer,
    )


def is_chief() -> bool:
    """Whether this process writes the results, as one that trains alone does."""
    cluster = _cluster()
    jobs = cluster.cluster_spec().jobs
    first = "chief" if "chief" in jobs else "worker"
    return not jobs or (cluster.task_type, cluster.task_id) == (first, 0)


@functools.cache
def strategy() -> tf.distribute.Strategy | None:
    """Joins the other workers, if there are any. It must be called before any TensorFlow op."""
    tasks = _cluster().cluster_spec().as_dict()
    several = sum(len(tasks.get(job, ())) for job in ("chief", "worker")) > 1
    return tf.distribute.MultiWorkerMirroredStrategy(_cluster()) if several else None
