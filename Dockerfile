# Two images: `service`, which is the default target, and `bridge`, which adds SUMO.

# constraints.txt is frozen on this version of Python.
FROM python:3.11-slim-bookworm AS python-base


FROM python-base AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
WORKDIR /src
COPY constraints.txt ./
RUN pip install --constraint constraints.txt hatchling
COPY pyproject.toml README.md LICENSE ./
COPY models models
COPY unbunch unbunch
COPY service service
COPY sumo_bridge sumo_bridge
COPY training training
RUN hatchling build --target wheel
RUN python -m venv --without-pip /opt/unbunch \
    && pip --python /opt/unbunch install --constraint constraints.txt dist/*.whl


FROM build AS build-redis
RUN pip --python /opt/unbunch install --constraint constraints.txt "$(echo dist/*.whl)[redis]"


FROM build AS build-sumo
RUN pip --python /opt/unbunch install --constraint constraints.txt "$(echo dist/*.whl)[sumo]"


FROM python-base AS runtime
RUN useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin unbunch
ENV PATH=/opt/unbunch/bin:$PATH PYTHONUNBUFFERED=1
ENTRYPOINT ["unbunch"]


FROM runtime AS bridge
# SUMO's wheels link against these, even when no window is opened.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        libx11-6 libxext6 libxrender1 libgl1 libatomic1 libexpat1 \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build-sumo /opt/unbunch /opt/unbunch
# A new named volume takes its owner from the folder that it is mounted on.
RUN install --directory --owner unbunch --group unbunch /results
WORKDIR /results
# A number, so that Kubernetes can verify runAsNonRoot.
USER 10001
CMD ["sumo", "--help"]


FROM runtime AS service
COPY --from=build-redis /opt/unbunch /opt/unbunch
RUN install --directory --owner unbunch --group unbunch /state
# Under a read-only root, SQLite's temporary files go to the working directory.
WORKDIR /state
# This address is beyond loopback, so the service will not start without being told who may call.
ENV UNBUNCH_HOST=0.0.0.0 UNBUNCH_PORT=8000 UNBUNCH_STATE=/state/wall.db
USER 10001
EXPOSE 8000
# The image has no curl, and urllib would go through any proxy set in the environment.
HEALTHCHECK --interval=5s --timeout=5s --start-period=120s \
    CMD ["python", "-c", "import http.client, os, sys; \
link = http.client.HTTPConnection('127.0.0.1', int(os.environ['UNBUNCH_PORT'])); \
link.request('GET', '/readyz'); \
sys.exit(link.getresponse().status != 200)"]
CMD ["serve"]
