# Any image with Python 3.11 or newer and its venv module.
ARG BASE_IMAGE=python:3.11-slim

FROM ${BASE_IMAGE} AS build
RUN python3 -m venv /opt/agent
WORKDIR /src
COPY . .
# The requirements files only pin versions here: nothing for development is installed.
RUN cat requirements.txt requirements-dev.txt | grep == > constraints.txt \
    && /opt/agent/bin/pip install --no-cache-dir --no-compile --constraint constraints.txt ".[agent]" \
    && /opt/agent/bin/pip uninstall --yes pip setuptools
# The client's generated classes are most of the install, and unused. The import then compiles just what is used.
RUN cd /opt/agent/lib/python3*/site-packages/kubernetes && rm -r aio client/api client/models/v*.py \
    && cd / && /opt/agent/bin/python -c "import explain_sched_agent.agent, explain_sched_agent.main"

FROM ${BASE_IMAGE}
COPY --from=build /opt/agent /opt/agent
# Each of the agent's threads would otherwise keep a heap of its own.
ENV PATH=/opt/agent/bin:$PATH MALLOC_ARENA_MAX=2
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["explain-sched-agent"]
CMD ["--listen=:8080"]
