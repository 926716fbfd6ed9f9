"""The other ways to do the job: `python peers.py per_column|by_hand|in_memory DATA ROOT`.

The two TFX peers are stock components, and this file is their Transform and Trainer module. They
train the same 64-unit MLP as densepack does in `speed.py`, for one pass over the training rows.
"""

import json
import sys
import time
from pathlib import Path

BATCH = 256


def preprocessing_fn(inputs, custom_config):
    import tensorflow as tf
    import tensorflow_transform as tft

    def filled(column):
        if isinstance(column, tf.SparseTensor):
            shape = [column.dense_shape[0], 1]
            column = tf.sparse.to_dense(tf.SparseTensor(column.indices, column.values, shape))
        return tf.squeeze(column, axis=1)

    columns = {name: filled(inputs[name]) for name in sorted(inputs, key=int)[1:]}
    if custom_config["peer"] == "per_column":
        scaled = {f"{name}_x": tft.scale_to_z_score(column) for name, column in columns.items()}
    else:
        packed = tf.stack(list(columns.values()), axis=1)
        scaled = {"dense_x": tft.scale_to_z_score(packed, elementwise=True)}
    return scaled | {"0": filled(inputs["0"])}


def run_fn(args):
    import tensorflow as tf
    import tensorflow_transform as tft
    import tf_keras as keras
    from tfx_bsl.public import tfxio

    output = tft.TFTransformOutput(args.transform_graph_path)
    spec = output.transformed_feature_spec()
    inputs = {key: keras.Input(spec[key].shape or [1], name=key) for key in spec if key != "0"}
    hidden = keras.layers.Dense(64, "relu")(keras.layers.concatenate(list(inputs.values())))
    model = keras.Model(inputs, keras.layers.Dense(1, "sigmoid")(hidden))
    model.compile("adam", "binary_crossentropy")
    options = tfxio.TensorFlowDatasetOptions(BATCH, num_epochs=1, label_key="0")
    schema = output.transformed_metadata.schema
    model.fit(args.data_accessor.tf_dataset_factory(args.train_files, options, schema), verbose=0)

    model.transform = output.transform_features_layer()
    raw = {key: feature for key, feature in output.raw_feature_spec().items() if key != "0"}

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "examples")])
    def serve(examples):
        features = model.transform(tf.io.parse_example(examples, raw))
        return {"outputs": model({key: features[key] for key in inputs})}

    tf.saved_model.save(model, args.serving_model_dir, {"serving_default": serve})


def stock(peer, data, root):
    import ml_metadata
    from tensorflow_model_analysis.proto import config_pb2
    from tfx import components as c
    from tfx.orchestration import metadata, pipeline
    from tfx.orchestration.beam.beam_dag_runner import BeamDagRunner
    from tfx.proto import pusher_pb2

    from densepack._upstream.releases import default_runner_in_process

    ingest = c.CsvExampleGen(input_base=str(data.parent))
    examples = ingest.outputs["examples"]
    statistics = c.StatisticsGen(examples)
    schema = c.SchemaGen(statistics.outputs["statistics"])
    transform = c.Transform(
        examples,
        schema.outputs["schema"],
        preprocessing_fn="peers.preprocessing_fn",
        custom_config={"peer": peer},
    )
    trainer = c.Trainer(
        examples=transform.outputs["transformed_examples"],
        transform_graph=transform.outputs["transform_graph"],
        run_fn="peers.run_fn",
    )
    config = config_pb2.EvalConfig(
        model_specs=[config_pb2.ModelSpec(label_key="0", model_type="tf_generic")]
    )
    accuracy = config.metrics_specs.add().metrics.add(class_name="BinaryAccuracy")
    accuracy.threshold.value_threshold.lower_bound.value = 0.01
    evaluator = c.Evaluator(examples, trainer.outputs["model"], eval_config=config)
    destination = pusher_pb2.PushDestination(filesystem={"base_directory": str(root / "serving")})
    pusher = c.Pusher(
        trainer.outputs["model"], evaluator.outputs["blessing"], push_destination=destination
    )
    store = metadata.sqlite_metadata_connection_config(str(root / "metadata.sqlite"))
    steps = [ingest, statistics, schema, transform, trainer, evaluator, pusher]
    with default_runner_in_process():
        BeamDagRunner().run(pipeline.Pipeline(peer, str(root), store, steps))
    assert (root / "serving").exists(), "the peer pushed no model"
    records = ml_metadata.MetadataStore(store)
    kinds = {kind.id: kind.name.rpartition(".")[2] for kind in records.get_execution_types()}
    return {
        kinds[run.type_id]: (run.last_update_time_since_epoch - run.create_time_since_epoch) / 1000
        for run in records.get_executions()
    }


def in_memory(data):
    import pandas
    from sklearn.impute import SimpleImputer
    from sklearn.preprocessing import StandardScaler

    start = time.perf_counter()
    values = StandardScaler().fit_transform(pandas.read_csv(data).iloc[:, 1:].to_numpy())
    SimpleImputer(strategy="constant", fill_value=0, copy=False).fit_transform(values)
    return {"work": time.perf_counter() - start}


if __name__ == "__main__":
    name, data, root = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    root.mkdir(parents=True, exist_ok=True)
    seconds = in_memory(data) if name == "in_memory" else stock(name, data, root)
    steps = {step: {"seconds": value} for step, value in seconds.items()}
    (root / "summary.json").write_text(json.dumps({"steps": steps}))
