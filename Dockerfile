FROM python:3.14-slim

# Better-looking report fonts than the vendored last resort.
RUN apt-get update \
    && apt-get install -y --no-install-recommends fonts-noto-core fonts-noto-cjk \
    && rm -rf /var/lib/apt/lists/*

COPY . /src
RUN pip install --no-cache-dir uv \
    && uv pip install --system --no-cache --compile-bytecode \
        --constraints /src/requirements.lock --excludes /src/requirements.excluded "/src[postgres]" \
    && pip uninstall --yes uv \
    && rm -rf /src

RUN useradd --system --uid 10001 mammolens && install -d -o mammolens -m 700 /data
USER mammolens
ENV MAMMOLENS_DATA_DIR=/data MAMMOLENS_HOST=0.0.0.0
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=20s CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz')"]
ENTRYPOINT ["mammolens"]
CMD ["serve"]
