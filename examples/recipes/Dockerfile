# syntax=docker/dockerfile:1
# Builds a package's wheel within the container's memory. From a clone of memninja:
#   docker build -f examples/recipes/Dockerfile --build-arg PACKAGE=grpcio .
# For a CUDA package, set BASE to a devel image that has PyTorch, and PIP_OPTIONS to --no-build-isolation.
ARG BASE=python:3.12-bookworm

# memninja needs a newer compiler than most images have. Its programs are static, so they run in any of them.
FROM gcc:16 AS memninja
RUN apt-get update && apt-get install -y --no-install-recommends python3-pip python3-venv
RUN --mount=target=/memninja python3 -m pip wheel --no-deps --wheel-dir /wheel /memninja

FROM ${BASE}
RUN --mount=from=memninja,source=/wheel,target=/wheel pip install --no-cache-dir /wheel/*.whl

ARG PACKAGE
ARG PIP_OPTIONS
# The cache mount keeps the profiles from one build to the next, after a failed one too.
RUN --mount=type=cache,target=/root/.cache/memninja \
    memninja-run pip wheel --no-deps --no-binary "$PACKAGE" --wheel-dir /wheels $PIP_OPTIONS "$PACKAGE"
