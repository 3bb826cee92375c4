FROM python:3.11-slim-bookworm

# PyPI's torch brings its CUDA libraries, so `docker run --gpus all` is all that a GPU needs.
RUN --mount=type=bind,target=/source \
    python -m venv /opt/lusnode \
    && /opt/lusnode/bin/pip install --no-cache-dir /source

RUN useradd --system --uid 10001 --user-group --home-dir /data lusnode \
    && install --directory --owner lusnode --group lusnode --mode 0700 /data
COPY config/container.yaml /etc/lusnode/node.yaml

ENV PATH=/opt/lusnode/bin:$PATH \
    LUSNODE_CONFIG=/etc/lusnode/node.yaml \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER lusnode
WORKDIR /data
VOLUME /data
EXPOSE 11112 11180

HEALTHCHECK --start-period=60s --timeout=10s \
    CMD ["python", "-c", "import urllib.request as web; web.build_opener(web.ProxyHandler({})).open('http://127.0.0.1:11180/healthz')"]
ENTRYPOINT ["lusnode"]
CMD ["serve"]
