# Any base with Python 3.11 to 3.13 as `python`, and its venv module; with apt too, unless FONTS is empty.
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
# For a package index behind a private certificate authority.
ARG PIP_CERT
# The package's extras, between commas. A cluster needs onnx,postgres,s3,dask.
ARG EXTRAS=onnx
RUN python -m venv /opt/svm
COPY . /src
RUN /opt/svm/bin/pip install --no-cache-dir --constraint /src/constraints.txt "/src[$EXTRAS]"
RUN /opt/svm/bin/python -m svm_core.warmup

FROM ${BASE}
# For labels in any script in PNG plots. Empty leaves them out.
ARG FONTS="fonts-noto-core fonts-noto-cjk"
RUN [ -z "$FONTS" ] || { apt-get update && apt-get install -y --no-install-recommends $FONTS && rm -rf /var/lib/apt/lists/*; }
# A new volume takes this folder's mode, so any user id can start on one. What the server puts there is private.
RUN useradd --uid 10001 --no-create-home --home-dir /data svm && install -d -m 1777 /data
COPY --from=build /opt/svm /opt/svm
# On a processor unlike the builder's the solver is compiled once more, into XDG_CACHE_HOME.
ENV PATH=/opt/svm/bin:$PATH \
    MPLCONFIGDIR=/data/cache/matplotlib \
    SVM_DATA_DIR=/data \
    SVM_LISTEN_HOST=0.0.0.0 \
    SVM_LISTEN_PORT=8000 \
    XDG_CACHE_HOME=/data/cache
# A number, so that Kubernetes can tell that it is not root.
USER 10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=120s \
    CMD ["python", "-c", "import os, urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:' + os.environ['SVM_LISTEN_PORT'] + '/health/ready')"]
CMD ["svm", "serve"]
