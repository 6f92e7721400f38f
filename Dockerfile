# One image for every component: `orcactl serve conductor|runner|worker|operator`.
ARG BASE=python:3.15-slim-bookworm

# Only a change to the dependencies, not to the rest of pyproject.toml, makes the next stage run again.
FROM ${BASE} AS requirements
# The extras to install, separated by commas. Empty gives a smaller image with the general runtime only.
ARG EXTRAS=claude,codex
COPY pyproject.toml /
RUN python -c 'import os, tomllib; \
project = tomllib.load(open("/pyproject.toml", "rb"))["project"]; \
extras = [project["optional-dependencies"].get(name, []) for name in os.environ["EXTRAS"].split(",") if name]; \
print(*sum(extras, project["dependencies"]), sep="\n")' >/requirements.txt

FROM ${BASE} AS dependencies
COPY --from=requirements /requirements.txt /opt/orca/
COPY constraints.txt /opt/orca/
RUN --mount=type=cache,target=/root/.cache/pip \
    python -m venv /opt/orca \
 && /opt/orca/bin/pip install --constraint /opt/orca/constraints.txt --requirement /opt/orca/requirements.txt \
      hatchling dumb-init==1.2.5.post1 \
 # The official base ships no bytecode, and a read-only pod would compile the standard library at each start.
 && python -m compileall -q -x '/(test|tests|site-packages)/' \
      "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" \
 && useradd --uid 10001 --no-create-home --home-dir /tmp orca
ENV PATH=/opt/orca/bin:$PATH PYTHONUNBUFFERED=1

FROM dependencies
COPY . /opt/orca/source
RUN pip install --no-cache-dir --no-deps --no-index --no-build-isolation /opt/orca/source
USER 10001:10001
ENTRYPOINT ["dumb-init", "--single-child", "orcactl"]
