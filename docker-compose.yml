# A fleet on one machine. docs/deployment.md says what goes into .env.
#
#   docker compose up -d --scale worker-claude=4 flower worker-claude
name: inspan

x-url: &url
  INSPAN_URL: redis://:${REDIS_PASSWORD:?put REDIS_PASSWORD in .env, from openssl rand -hex 24}@redis:6379
  INSPAN_LOG: json
  INSPAN_KEEP: ${INSPAN_KEEP:-30d}

x-client: &client
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    redis: {condition: service_healthy}

x-worker: &worker
  <<: *client
  # On SIGTERM a worker stops its agents and stores their work for the others.
  stop_grace_period: 2m
  healthcheck:
    test: [CMD, inspan, workers, --here]
    interval: 30s
    timeout: 15s
    start_period: 30s

x-anthropic: &anthropic
  ANTHROPIC_API_KEY:
  ANTHROPIC_BASE_URL:

x-openai: &openai
  OPENAI_API_KEY:
  OPENAI_BASE_URL:

# For the backends that run the agent binary.
x-agent-binary: &agent-binary
  <<: [*anthropic, *openai]
  AMPLIHACK_AGENT_BINARY:
  CODEX_API_KEY:
  COPILOT_GITHUB_TOKEN:

services:
  redis:
    image: redis:7.4
    user: redis
    restart: unless-stopped
    # The configuration comes on stdin, which keeps the password out of the list of processes.
    command:
      - sh
      - -c
      - |
        exec redis-server - <<EOF
        requirepass $$REDISCLI_AUTH
        appendonly yes
        maxmemory-policy noeviction
        $$REDIS_CONFIG
        EOF
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?put REDIS_PASSWORD in .env, from openssl rand -hex 24}
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["ledger:/data"]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      start_period: 2m

  flower:
    <<: *client
    build: {context: ., dockerfile: deploy/Dockerfile, target: base}
    command: [inspan, flower, --address, 0.0.0.0]
    environment:
      <<: *url
      INSPAN_FLOWER_AUTH: ${INSPAN_FLOWER_AUTH:?put INSPAN_FLOWER_AUTH=user:password in .env}
    ports: ["127.0.0.1:5555:5555"]
    healthcheck:
      test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:5555/healthcheck"]
      interval: 30s
      start_period: 30s

  worker-claude:
    <<: *worker
    build: {context: ., dockerfile: deploy/Dockerfile, target: claude}
    command: [inspan, worker, --backend, claude, --slots, "${SLOTS:-4}"]
    environment:
      <<: [*url, *anthropic]
      CLAUDE_CODE_OAUTH_TOKEN:
      CLAUDE_AGENT_MODEL:

  worker-copilot:
    <<: *worker
    build: {context: ., dockerfile: deploy/Dockerfile, target: copilot}
    command: [inspan, worker, --backend, copilot, --slots, "${SLOTS:-4}"]
    environment:
      <<: *url
      COPILOT_GITHUB_TOKEN:
      COPILOT_MODEL:

  worker-microsoft:
    <<: *worker
    build: {context: ., dockerfile: deploy/Dockerfile, target: microsoft}
    command: [inspan, worker, --backend, microsoft, --slots, "${SLOTS:-4}"]
    environment:
      <<: [*url, *anthropic, *openai]
      MICROSOFT_AGENT_MODEL:

  worker-mini:
    <<: *worker
    build: {context: ., dockerfile: deploy/Dockerfile, target: mini}
    command: [inspan, worker, --backend, mini, --slots, "${SLOTS:-4}"]
    environment:
      <<: [*url, *anthropic, *openai]
      MINI_MODEL:

  worker-codex:
    <<: *worker
    build: {context: ., dockerfile: deploy/Dockerfile, target: codex}
    command: [inspan, worker, --backend, codex, --slots, "${SLOTS:-4}"]
    environment:
      <<: [*url, *openai]
      CODEX_API_KEY:
      CODEX_MODEL:

  worker-acp:
    <<: *worker
    build: {context: ., dockerfile: deploy/Dockerfile, target: acp}
    command: [inspan, worker, --backend, acp, --slots, "${SLOTS:-4}"]
    environment:
      <<: [*url, *agent-binary]

  worker-cli:
    <<: *worker
    build: {context: ., dockerfile: deploy/Dockerfile, target: cli}
    command: [inspan, worker, --backend, cli, --slots, "${SLOTS:-4}"]
    environment:
      <<: [*url, *agent-binary]

  # It needs no key, so it can try out the rest.
  worker-mock:
    <<: *worker
    build: {context: ., dockerfile: deploy/Dockerfile, target: mock}
    command: [inspan, worker, --backend, mock, --slots, "${SLOTS:-4}"]
    environment: *url

volumes:
  ledger:
