# From the repository's root: docker build --file deploy/Dockerfile --tag foldin .
FROM python:3.11-slim-bookworm AS base

FROM base AS build
WORKDIR /source
COPY requirements/image.txt .
RUN python -m venv /opt/foldin \
    && /opt/foldin/bin/pip install --no-cache-dir --require-hashes --no-deps -r image.txt
COPY . .
RUN /opt/foldin/bin/pip install --no-cache-dir --no-deps --no-build-isolation .

FROM base
# Spark needs Java and ps. tini reaps the processes that Spark leaves.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends openjdk-17-jre-headless procps tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /tmp foldin \
    && install --directory --owner foldin --group foldin /var/lib/foldin
COPY --from=build /opt/foldin /opt/foldin
# The solver is compiled for the CPU that it runs on, so not here.
ENV PATH=/opt/foldin/bin:$PATH NUMBA_CACHE_DIR=/tmp/numba
USER 10001
WORKDIR /var/lib/foldin
ENTRYPOINT ["tini", "--", "foldin"]
CMD ["--help"]
