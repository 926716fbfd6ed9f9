"""Every use of another library's private names, and all that differs between TFX releases.

`tests/components/test_upstream.py` fails when one of these names changes.
"""
