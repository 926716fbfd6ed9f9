"""How long one row takes through the SavedModel, and through `densepack serve` on loopback."""

import http.client
import json
import statistics
import subprocess
import time
from urllib.parse import urlparse

from measuring import DENSEPACK

CALLS = 2000


def median_milliseconds(call):
    times = []
    for _ in range(CALLS):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def of_one_row(root, width):
    """Returns the median milliseconds of the model alone, and of a whole request."""
    import tensorflow as tf

    row = [round(20 + place / 7, 2) for place in range(width)]
    model, values = tf.saved_model.load(str(max((root / "serving").iterdir()))), tf.constant([row])
    alone = median_milliseconds(lambda: model.signatures["serving_default"](values=values))

    command = [*DENSEPACK, "serve", str(root), "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        url, body = urlparse(server.stdout.readline().split()[-1]), json.dumps({"instances": [row]})
        connection = http.client.HTTPConnection(url.netloc)

        def request():
            connection.request("POST", f"{url.path}:predict", body.encode())
            assert "predictions" in json.load(connection.getresponse())

        try:
            return alone, median_milliseconds(request)
        finally:
            server.terminate()
