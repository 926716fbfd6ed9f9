"""Beam's reader of one TFRecord."""

from apache_beam.io.tfrecordio import _TFRecordUtil

read_record = _TFRecordUtil.read_record
