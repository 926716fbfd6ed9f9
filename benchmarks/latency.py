"""How long a call of the SavedModel takes, and one of `densepack serve` on loopback."""

import http.client
import json
import statistics
import subprocess
import time
from contextlib import contextmanager
from urllib.parse import urlparse

from measuring import DENSEPACK

CALLS = 2000


def median_milliseconds(call, calls=CALLS):
    times = []
    for _ in range(calls):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def of_the_model(root, **inputs):
    import tensorflow as tf

    model = tf.saved_model.load(str(max((root / "serving").iterdir())))
    inputs = {name: tf.constant(cells) for name, cells in inputs.items()}
    return median_milliseconds(lambda: model.signatures["serving_default"](**inputs))


@contextmanager
def server(root):
    """Yields a function from a call's name and its body to the median milliseconds."""
    command = [*DENSEPACK, "serve", str(root), "--port=0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as process:
        url = urlparse(process.stdout.readline().split()[-1])
        connection = http.client.HTTPConnection(url.netloc)

        def request(call, body):
            connection.request("POST", f"{url.path}:{call}", body)
            assert "error" not in (reply := json.load(connection.getresponse())), reply

        def timed(call, body):
            content = json.dumps(body).encode()
            return median_milliseconds(lambda: request(call, content))

        try:
            yield timed
        finally:
            process.terminate()


def of_one_row(root, width):
    """Returns the median milliseconds of the model alone, and of a whole request."""
    row = [round(20 + place / 7, 2) for place in range(width)]
    alone = of_the_model(root, values=[row])
    with server(root) as timed:
        return alone, timed("predict", {"instances": [row]})
