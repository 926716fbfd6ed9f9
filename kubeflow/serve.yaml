# Runs `densepack serve` on a root, and takes up each push and rollback by itself.
# Replace my-project and my-bucket. The service account must be able to read the bucket.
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
        - name: serve
          image: us-central1-docker.pkg.dev/my-project/densepack/densepack:0.1.0
          command: [densepack, serve, "gs://my-bucket/traffic", --host=0.0.0.0, --port=8501]
          ports:
            - {name: http, containerPort: 8501}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
          resources:
            requests: {cpu: "1", memory: 2Gi}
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
    - {name: http, port: 8501}
