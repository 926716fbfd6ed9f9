"""Refuses, before anything is compiled or sent, a config that would fail in the cloud."""

import re

from densepack.core import imports
from densepack.core.errors import InputError
from densepack.settings.model import is_on_the_hub
from densepack.settings.series import zone_named
from densepack_pipelines.config import Config, Predicting

_NAME = re.compile(r"[a-z]([a-z0-9-]{0,61}[a-z0-9])?")
_STOCK_IMAGE = re.compile(r"(gcr\.io/tfx-oss-public|(docker\.io/)?tensorflow)/tfx([:@].*)?")
_SECRET = re.compile(  # A name that ends so. One that goes on, as `token_file` does, holds none.
    r"(?i)([\w.-]*(password|passwd|secret|token|credentials?|(access|api|private|secret)[_.-]?key))"
    r"[\"']?([=:]| [^-])"
)
_DATAFLOW_NEEDS = ("--project", "--region", "--temp_location")


def check(config: Config, submitting: bool = False, predicting: Predicting | None = None) -> None:
    """Raises with every fault and its remedy."""
    cloud, faults = config.kubeflow, []
    if not cloud.target:
        faults.append("give --target vertex or --target kfp")
    if not cloud.image:
        faults.append("give --image: one built from kubeflow/Dockerfile")
    elif _STOCK_IMAGE.fullmatch(cloud.image):
        faults.append(
            f"{cloud.image} is TFX's stock image, without densepack; build kubeflow/Dockerfile"
        )
    if not _NAME.fullmatch(config.name):
        faults.append(
            f"name {config.name!r} must be lower-case letters, digits and dashes, from a letter"
        )

    paths = {"root": config.root} | {f"data.{key}": path for key, path in config.data.paths.items()}
    paths |= config.data.other_paths
    if config.model.warm_start not in (None, "served"):
        paths["model.warm_start"] = str(config.model.warm_start)
    if config.model.pretrained and not is_on_the_hub(config.model.pretrained):
        paths["model.pretrained"] = config.model.pretrained
    if predicting:
        paths = paths if predicting.retrain else {"root": config.root}
        paths |= {"--predict": predicting.data, "--out": predicting.out}
    for key, path in paths.items():
        scheme, is_url, _ = path.partition("://")
        if not is_url:
            faults.append(
                f"{key} is the local path {path}, which no step can reach; set it to gs://BUCKET/..."
            )
        elif scheme != "gs" and (scheme != "bq" or not key.startswith(("data.", "--predict"))):
            faults.append(
                f"{key} is in {scheme}://, which is not supported; set it to gs://BUCKET/..."
            )
    for step, resources in cloud.resources.items():
        if cloud.target == "vertex" and "/" in (resources.accelerator or ""):
            faults.append(
                f"Vertex AI takes an accelerator such as NVIDIA_TESLA_T4, unlike that of {step}"
            )
    if secret := _SECRET.search(" ".join(config.beam.args)):
        faults.append(
            f"beam.args has {secret[1]}, and all who can see a run can read its arguments; give "
            "the pods the secret through their service account or a mounted file"
        )
    if on_dataflow(config):
        flags = {argument.partition("=")[0] for argument in config.beam.args}
        if absent := [flag for flag in _DATAFLOW_NEEDS if flag not in flags]:
            faults.append(f"Dataflow needs {', '.join(absent)} in beam.args")
    if submitting and cloud.target:
        needed = ("project", "region") if cloud.target == "vertex" else ("host",)
        faults += [f"set kubeflow.{key}" for key in needed if not getattr(cloud, key)]
    if faults:
        raise InputError("\n".join(faults))
    for path in config.model.custom_code:
        imports.load(path)


def check_cron(cron: str, config: Config) -> None:
    """Raises unless the target takes an expression. Only Vertex AI takes a time zone before it."""
    fields = cron.split()
    if fields and (zone := re.fullmatch(r"(?:CRON_)?TZ=(.+)", fields[0])):
        if config.kubeflow.target != "vertex":
            raise InputError(f"KFP's schedules take no time zone; drop {fields[0]}, and use UTC")
        zone_named(zone[1])
        del fields[0]
    if len(fields) != 5:
        raise InputError("--cron takes five fields, such as '0 3 * * *'")


def on_dataflow(config: Config) -> bool:
    """Whether the Beam arguments choose Dataflow."""
    return bool(
        re.search(r"(?i)--runner[= ](\S*\.)?dataflow(runner)?\b", " ".join(config.beam.args))
    )
