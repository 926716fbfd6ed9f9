# Serves the newest pushed version with TensorFlow Serving, and takes up each later one by itself.
# TensorFlow promises nothing for a server that is older than the export, so replace TENSORFLOW_VERSION with
# the one that `densepack --version` names. If there is no such image, use serve.yaml.
# Replace my-bucket. The service account must be able to read the bucket.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: traffic
spec:
  selector:
    matchLabels: {app: traffic}
  template:
    metadata:
      labels: {app: traffic}
    spec:
      serviceAccountName: densepack-serving
      containers:
        - name: serving
          image: tensorflow/serving:TENSORFLOW_VERSION
          command: [tensorflow_model_server]
          args:
            - --model_name=traffic
            - --model_base_path=gs://my-bucket/traffic/serving
            - --port=8500
            - --rest_api_port=8501
            - --file_system_poll_wait_seconds=60
          ports:
            - {name: grpc, containerPort: 8500}
            - {name: http, containerPort: 8501}
          readinessProbe:
            httpGet: {path: /v1/models/traffic/metadata, port: http}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: densepack-serving
---
apiVersion: v1
kind: Service
metadata:
  name: traffic
spec:
  selector: {app: traffic}
  ports:
    - {name: grpc, port: 8500}
    - {name: http, port: 8501}
