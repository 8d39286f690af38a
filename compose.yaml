# Three nodes behind a balancer, at http://127.0.0.1:7600. Set AGENTOS_TOKEN, POSTGRES_PASSWORD and
# VALKEY_PASSWORD, each to what `openssl rand -hex 24` prints, and put a config in the workspace:
#
#   docker compose run --rm --no-deps node1 init
#   docker compose up -d
#
# Models' keys go in the workspace's .env.
name: agentos

x-node: &node
  build: .
  restart: unless-stopped
  stop_grace_period: 15m # a node waits for its critical calls
  environment:
    AGENTOS_TOKEN: ${AGENTOS_TOKEN:?set it to an admin token of at least 16 characters}
    AGENTOS_DATABASE: postgres://agentos:${POSTGRES_PASSWORD:?set it to a password of letters and digits}@postgres/agentos?sslmode=disable
    AGENTOS_REDIS: redis://:${VALKEY_PASSWORD:?set it to a password of letters and digits}@valkey:6379
    AGENTOS_HOST: compose # they all see the same workspace
  volumes:
    - workspace:/workspace
    - state:/var/lib/agentos # it has the lock that lets one run land at a time
  networks: [default, data]
  depends_on:
    postgres: {condition: service_healthy}
    valkey: {condition: service_started}

services:
  node1: {<<: *node, hostname: node1}
  node2: {<<: *node, hostname: node2}
  node3: {<<: *node, hostname: node3}

  balancer:
    image: caddy:2
    restart: unless-stopped
    ports: ["127.0.0.1:7600:7600"]
    configs:
      - {source: balancer, target: /etc/caddy/Caddyfile}
    depends_on: [node1, node2, node3]

  postgres:
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    command: [postgres, -c, max_connections=200]
    environment:
      POSTGRES_USER: agentos
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - database:/var/lib/postgresql
    networks: [data]
    healthcheck: # over TCP, on which it listens only once it has been set up
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, agentos]
      interval: 2s
      start_period: 1m

  valkey: # it holds only replies in progress, so it saves nothing
    image: valkey/valkey:9
    restart: unless-stopped
    command: [valkey-server, --save, "", --requirepass, "${VALKEY_PASSWORD}"]
    networks: [data]

configs:
  balancer:
    content: |
      {
        admin off
      }
      :7600 {
        reverse_proxy node1:7600 node2:7600 node3:7600 {
          # An MCP client that has a session cancels a call at the node that has it.
          lb_policy header Mcp-Session-Id
          lb_try_duration 10s
          health_uri /healthz
          health_interval 1s
        }
      }

networks:
  data: {internal: true}

volumes:
  workspace:
  state:
  database:
