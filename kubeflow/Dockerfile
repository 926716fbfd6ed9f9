# One image for the pipeline's steps and for Dataflow's workers. Build it from the repository's root.
# The Beam tag must match apache-beam in constraints/tfx-1.21.txt.
ARG BEAM=apache/beam_python3.13_sdk:2.78.0
ARG BASE=debian:13-slim
FROM $BEAM AS beam

FROM $BASE
ENV PATH=/opt/densepack/bin:$PATH \
    RUN_PYTHON_SDK_IN_DEFAULT_ENVIRONMENT=1 \
    TF_USE_LEGACY_KERAS=1

RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates g++ python3 python3-dev python3-venv \
    && python3 -m venv /opt/densepack \
    && pip install --no-cache-dir uv

COPY hatch_build.py pyproject.toml README.md constraints/tfx-1.21.txt /src/
COPY components /src/components
COPY pipelines /src/pipelines
# To use a model or loss of your own, copy its package in too, and add it to this command.
RUN uv pip install --no-cache --compile-bytecode --python /opt/densepack -c /src/tfx-1.21.txt "/src[pretrained]"

# Dataflow starts this program. A pipeline step gives its own command instead.
COPY --from=beam /opt/apache/beam /opt/apache/beam
ENTRYPOINT ["/opt/apache/beam/boot"]
