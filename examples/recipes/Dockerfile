# syntax=docker/dockerfile:1
# Builds a package's wheel within the container's memory. From a clone of memninja:
#   docker build -f examples/recipes/Dockerfile --build-arg PACKAGE=grpcio .
# For a CUDA package, set BASE to a devel image that has PyTorch, and PIP_OPTIONS to --no-build-isolation.
ARG BASE=python:3.12-bookworm
FROM ${BASE}
RUN --mount=target=/memninja pip install --no-cache-dir /memninja

ARG PACKAGE
ARG PIP_OPTIONS
# The cache mount keeps the profiles from one build to the next, after a failed one too.
RUN --mount=type=cache,target=/root/.cache/memninja \
    memninja-run pip wheel --no-deps --no-binary "$PACKAGE" --wheel-dir /wheels $PIP_OPTIONS "$PACKAGE"
