"""AutoGraph's list of the modules that it leaves alone."""

from tensorflow.python.autograph.core import config


def exempt_own_code() -> None:
    """Keeps AutoGraph from rewriting code that has no need of it, which costs seconds on each run.

    That is densepack's own graphs, and `tf_keras`, which TensorFlow 2.16 does not know yet.
    """
    known = {rule._prefix for rule in config.CONVERSION_RULES}
    more = [config.DoNotConvert(name) for name in ("tf_keras", "densepack") if name not in known]
    config.CONVERSION_RULES += tuple(more)
