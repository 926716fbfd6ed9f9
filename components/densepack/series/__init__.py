"""From readings in time, in any order and any of three forms, to windows on a regular grid."""
