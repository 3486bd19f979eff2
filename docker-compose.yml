# One server:  docker compose up --build
# A cluster:   docker compose --profile cluster up --build --detach proxy
# See docs/containers.md.

x-confined: &confined
  init: true
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-cluster-image: &cluster-image
  <<: *confined
  profiles: [cluster]
  build:
    context: .
    args:
      EXTRAS: onnx,postgres,s3,dask

x-after-secrets: &after-secrets
  secrets-are-set: {condition: service_completed_successfully}

x-s3-credentials: &s3-credentials
  AWS_ACCESS_KEY_ID: svm
  AWS_SECRET_ACCESS_KEY: ${S3_PASSWORD:-}

x-replica: &replica
  <<: *cluster-image
  environment:
    <<: *s3-credentials
    SVM_API_KEY: ${SVM_API_KEY:-}
    SVM_PREDICT_KEY: ${SVM_PREDICT_KEY:-}
    SVM_DATABASE_URL: postgresql://svm@postgres/svm
    # Not in the URL, where some characters would need escaping.
    PGPASSWORD: ${POSTGRES_PASSWORD:-}
    SVM_STORAGE_URL: s3://svm/data
    AWS_ENDPOINT_URL: http://s3:8333
    AWS_REGION: us-east-1
    SVM_DASK_SCHEDULER: tcp://scheduler:8786
  # Or each replica would count on the whole of the host's memory.
  mem_limit: ${MEMORY_LIMIT:-4g}
  networks: [front, stores, dask]
  stop_grace_period: 20s
  depends_on:
    postgres: {condition: service_healthy}
    s3: {condition: service_healthy}
    worker: {condition: service_started}

services:
  svm:
    <<: *confined
    build: .
    image: svm-service
    environment:
      # No key is needed, unless one is set. So keep the port on loopback.
      SVM_AUTH: "off"
      SVM_API_KEY: ${SVM_API_KEY:-}
      SVM_PREDICT_KEY: ${SVM_PREDICT_KEY:-}
    # The server divides this among its parts. 0 leaves it the host's memory.
    mem_limit: ${MEMORY_LIMIT:-0}
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["svm-data:/data"]
    stop_grace_period: 20s

  # Compose's own check for a required variable ignores profiles, so it would stop the single server too.
  secrets-are-set:
    <<: *cluster-image
    restart: "no"
    network_mode: none
    healthcheck: {disable: true}
    environment:
      SVM_API_KEY: ${SVM_API_KEY:-}
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
      S3_PASSWORD: ${S3_PASSWORD:-}
    command:
      - sh
      - -c
      - |
        remedy='the cluster needs your own. Set it in .env: see docs/containers.md'
        : "$${SVM_API_KEY:?$$remedy}" "$${POSTGRES_PASSWORD:?$$remedy}" "$${S3_PASSWORD:?$$remedy}"

  proxy:
    <<: *confined
    profiles: [cluster]
    image: traefik:v3.7
    user: "65534"
    command:
      - --entrypoints.web.address=:8080
      # By default an upload is cut off after a minute. The replicas end those that stall.
      - --entrypoints.web.transport.respondingtimeouts.readtimeout=1h
      - --providers.file.filename=/etc/proxy.yml
      - --global.checknewversion=false
      - --global.sendanonymoususage=false
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["./deploy/proxy.yml:/etc/proxy.yml:ro"]
    networks: [front]
    stop_grace_period: 20s
    depends_on:
      replica-1: {condition: service_healthy}
      replica-2: {condition: service_healthy}

  replica-1:
    <<: *replica
    volumes: ["replica-1:/data"]

  replica-2:
    <<: *replica
    volumes: ["replica-2:/data"]

  postgres:
    profiles: [cluster]
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: svm
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [stores]
    depends_on: *after-secrets
    healthcheck:
      # Over TCP, since the server that sets up a new database listens on a socket file alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=svm]
      interval: 5s
      start_period: 60s

  s3:
    profiles: [cluster]
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    entrypoint: [weed]
    command:
      - server
      - -dir=/data
      # Only the S3 gateway asks for credentials, so the other parts stay on the container's loopback.
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
      - -master.telemetry=false
      # As many volumes as the disk holds.
      - -master.volumeSizeLimitMB=256
      - -volume.max=0
      - -volume.preStopSeconds=0
    environment: *s3-credentials
    volumes: ["s3:/data"]
    networks: [stores]
    stop_grace_period: 30s
    depends_on: *after-secrets
    healthcheck:
      # Healthy once the gateway answers and the bucket exists, which this makes if it does not.
      test:
        - CMD-SHELL
        - |
          ask() { echo "$$1" | weed shell -master=127.0.0.1:9333; }
          wget -q -O /dev/null http://127.0.0.1:8333/healthz || exit 1
          ask s3.bucket.list | grep -qw svm || { ask 's3.bucket.create -name svm'; exit 1; }
      interval: 10s
      start_period: 120s

  scheduler:
    <<: *cluster-image
    command: [dask, scheduler, --host, scheduler, --no-dashboard]
    networks: [dask]
    depends_on: *after-secrets
    healthcheck: {disable: true}

  # A worker exits when it loses the scheduler, and the restart policy brings it back.
  worker:
    <<: *cluster-image
    command: [dask, worker, "tcp://scheduler:8786", --preload, service.work.dask_task, --no-dashboard]
    networks: [dask]
    depends_on: [scheduler]
    healthcheck: {disable: true}
    deploy: {replicas: 2}

networks:
  front:
  stores: {internal: true}
  # Whoever reaches Dask can run any code on it.
  dask: {internal: true}

volumes:
  svm-data:
  replica-1:
  replica-2:
  postgres:
  s3:
