# One target for each backend, and `base` for Flower and for commands. From the root of the repository:
#
#   docker build -f deploy/Dockerfile --target claude -t inspan-claude .

# The agents' runtimes are built for glibc, and inspan needs git 2.38.
FROM python:3.12-slim-trixie AS system
RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap ca-certificates curl gh git make openssh-client ripgrep \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 inspan \
    && python -m venv /opt/inspan \
    && ln -s /opt/inspan/bin/inspan /usr/local/bin/inspan
# Python's and Node's clients bring their own lists of authorities. These make them use the system's.
ENV LANG=C.UTF-8 \
    SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt \
    REQUESTS_CA_BUNDLE=/etc/ssl/certs/ca-certificates.crt \
    NODE_EXTRA_CA_CERTS=/etc/ssl/certs/ca-certificates.crt
WORKDIR /home/inspan

# Its virtual environment stays off PATH, so that an agent's `pip install` cannot reach it.
FROM system AS base
COPY . /opt/source
RUN /opt/inspan/bin/pip install --no-cache-dir -c /opt/source/requirements/run.txt /opt/source
USER 10001
CMD ["inspan", "--help"]

FROM node:22-trixie-slim AS copilot-runtime
RUN platform=linux-$(node -p process.arch) \
    && npm install --prefix /tmp/copilot "@github/copilot-sdk-$platform@1.0.34" \
    && cp -a "/tmp/copilot/node_modules/@github/copilot-sdk-$platform" /opt/copilot \
    && ln -s "$platform" /opt/copilot/prebuilds/linux

FROM node:22-trixie-slim AS agent-clis
RUN npm install --global --prefix /opt/agents @anthropic-ai/claude-code@2.1.358 \
    @github/copilot@1.0.102 @openai/codex@0.177.4

# The SDK's wheel holds its runtime.
FROM base AS claude
USER root
RUN /opt/inspan/bin/pip install --no-cache-dir -c /opt/source/requirements/run.txt "/opt/source[claude]"
USER 10001
CMD ["inspan", "worker", "--backend", "claude"]

FROM base AS copilot
USER root
RUN /opt/inspan/bin/pip install --no-cache-dir -c /opt/source/requirements/run.txt "/opt/source[copilot]"
COPY --from=copilot-runtime /opt/copilot /opt/copilot
ENV COPILOT_CLI_PATH=/opt/copilot/prebuilds/linux/copilot-runtime
USER 10001
CMD ["inspan", "worker", "--backend", "copilot"]

FROM base AS microsoft
USER root
RUN /opt/inspan/bin/pip install --no-cache-dir -c /opt/source/requirements/run.txt "/opt/source[microsoft]"
USER 10001
CMD ["inspan", "worker", "--backend", "microsoft"]

FROM base AS mini
CMD ["inspan", "worker", "--backend", "mini"]

# This SDK brings its program too.
FROM base AS codex
USER root
RUN /opt/inspan/bin/pip install --no-cache-dir -c /opt/source/requirements/run.txt "/opt/source[codex]"
USER 10001
CMD ["inspan", "worker", "--backend", "codex"]

FROM base AS with-agent-clis
COPY --from=agent-clis /usr/local/bin/node /usr/local/bin/node
COPY --from=agent-clis /opt/agents /opt/agents
ENV PATH=/opt/agents/bin:$PATH

FROM with-agent-clis AS acp
USER root
RUN /opt/inspan/bin/pip install --no-cache-dir -c /opt/source/requirements/run.txt "/opt/source[acp]"
USER 10001
CMD ["inspan", "worker", "--backend", "acp"]

FROM with-agent-clis AS cli
CMD ["inspan", "worker", "--backend", "cli"]

FROM base AS mock
CMD ["inspan", "worker", "--backend", "mock"]
