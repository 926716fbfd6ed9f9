# Runs `densepack serve` as a KServe predictor. It reads the root itself, and so follows each push.
# Replace my-project and my-bucket. serve.yaml makes the service account, which must be able to read the bucket.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: traffic
spec:
  predictor:
    serviceAccountName: densepack-serving
    containers:
      - name: kserve-container
        image: us-central1-docker.pkg.dev/my-project/densepack/densepack:0.1.0
        command: [densepack, serve, "gs://my-bucket/traffic", --name=traffic, --host=0.0.0.0, --port=8080]
        ports:
          - {containerPort: 8080, protocol: TCP}
        readinessProbe:
          httpGet: {path: /healthz, port: 8080}
        resources:
          requests: {cpu: "1", memory: 2Gi}
          limits: {cpu: "2", memory: 2Gi}
