# One server that keeps its models on a volume. First make its Secret and name your image: see docs/containers.md.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: svm-data
spec:
  # Block storage, not NFS: the data folder relies on file locks.
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: svm
spec:
  # A data folder belongs to one host, so the old pod goes before the new one comes.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: svm}
  template:
    metadata:
      labels: {app: svm}
    spec:
      # Requests get 8 seconds to finish, and then unfinished jobs go back to the queue.
      terminationGracePeriodSeconds: 20
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        # Or each start would open the server's private files to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: svm
          image: registry.example.com/svm-service:0.1.0
          command: [svm, serve, --workers, "1"]
          env:
            - name: SVM_API_KEY
              valueFrom:
                secretKeyRef: {name: svm-keys, key: api-key}
            - name: SVM_PREDICT_KEY
              valueFrom:
                secretKeyRef: {name: svm-keys, key: predict-key, optional: true}
          ports:
            - {name: http, containerPort: 8000}
          # Five minutes, since the first start on a new kind of processor compiles the solver.
          startupProbe:
            httpGet: {path: /health/ready, port: http}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /health/ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /health/live, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # The server takes its threads from the CPU limit, and divides the memory limit among all its parts.
          # It counts on the whole of that, so request the same.
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {cpu: "4", memory: 4Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: svm-data}
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: svm
spec:
  selector: {app: svm}
  ports:
    - {name: http, port: 8000, targetPort: http}
