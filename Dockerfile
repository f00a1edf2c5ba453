FROM python:3.11-slim

# Kernels are compiled here and loaded on another machine. numba uses its cache only if the CPU's
# name is the same in both places, so these stay set at run time.
ENV NUMBA_CPU_NAME=generic \
    NUMBA_CACHE_DIR=/var/cache/streamhmm \
    PYTHONUNBUFFERED=1

RUN useradd --uid 10001 --create-home streamhmm \
    && install -d -o streamhmm -g streamhmm /data "$NUMBA_CACHE_DIR"

COPY pyproject.toml README.md /src/
COPY streamhmm /src/streamhmm
RUN pip install --no-cache-dir "/src[nats]" && rm -r /src
COPY config /config

USER streamhmm
WORKDIR /data
RUN streamhmm compile

# Loopback, the default, cannot be reached from outside a container. Beyond it the worker will not
# start unless it is given STREAMHMM_HTTP_TOKEN, or STREAMHMM_HTTP_OPEN=true to do without a token.
ENV STREAMHMM_HTTP=0.0.0.0:9464 \
    STREAMHMM_DATA_DIR=/data
VOLUME /data
EXPOSE 9464

HEALTHCHECK --interval=15s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:9464/healthz', timeout=4)"]

ENTRYPOINT ["streamhmm"]
CMD ["run", "/config/streamhmm.yaml"]
