# Serves the newest pushed version with TensorFlow Serving, and takes up each later one by itself.
# Use a server at least as new as the TensorFlow that exported the model: `densepack --version` names it.
# 2.19.1 suits TFX 1.16. The image in this folder has TensorFlow 2.21, for which serve.yaml is the safe choice.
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
          image: tensorflow/serving:2.19.1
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
