# One gateway on a durable Redis. Put pid.jwk and admin.token beside
# config/procura.yaml, readable by user 65532, and REDIS_PASSWORD in .env. Then:
#
#   docker compose run --rm gateway ledger init    # once, never at each start
#   docker compose up --detach
#   docker compose kill --signal HUP gateway       # after editing the file
#
# "ledger init" is a step of its own so that a lost ledger is noticed, and not
# replaced by a fresh budget.
services:
  redis:
    image: redis:7
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD:?set it in .env, with letters and digits only}
      # The gateway refuses a Redis that could forget a write.
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory-policy
      - noeviction
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 2s
      retries: 30
    volumes: [ledger:/data]
    networks: [store]
    restart: unless-stopped

  gateway:
    build: {context: ../../.., dockerfile: examples/deploy/Dockerfile}
    environment:
      REDIS_PASSWORD: ${REDIS_PASSWORD}
    volumes:
      # The folder and not the file, or a reload would miss an editor's rename.
      - ./config:/etc/procura:ro
      # The audit log and its key. Each gateway needs a volume of its own.
      - audit:/var/lib/procura
    # For an edge on this machine, which ends TLS.
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:8081:8081"]
    networks: [default, store]
    depends_on:
      redis: {condition: service_healthy}
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # Longer than the slowest upstream's timeout, so that no call is cut short.
    stop_grace_period: 60s
    restart: unless-stopped

networks:
  store: {internal: true}

volumes:
  ledger:
  audit:
