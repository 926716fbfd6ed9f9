"""Keeps tf.data from stalling the process at some later time."""

import tensorflow as tf


def untuned(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Returns the dataset without the thread that tunes an iterator.

    That thread sleeps for twice as long after each round, and sometimes sleeps on when its iterator
    is deleted. The garbage collector then waits for it, in whichever step is running by then, and
    for up to as long as the iterator has lived. No dataset here has anything to tune.
    """
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.with_options(options)
