"""Training on several workers, which `TF_CONFIG` describes as Vertex AI and Kubeflow set it."""

import functools

import tensorflow as tf


def _cluster() -> tf.distribute.cluster_resolver.ClusterResolver:
    return tf.distribute.cluster_resolver.TFConfigClusterResolver()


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
    return tf.distribute.MultiWorkerMirroredStrategy() if several else None
