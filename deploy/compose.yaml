# UNTESTED: this file has never been run.
# Two replicas on PostgreSQL, on loopback ports 8081 and 8082, for your TLS proxy to balance. See docs/team.md.
#
#   export POSTGRES_PASSWORD=$(openssl rand -hex 16) BYLEAVE_PUBLIC_URL=https://byleave.example.com
#   docker compose run --rm first person add dana
#   docker compose run --rm first apply
#   docker compose up --detach

x-replica: &replica
  build: { context: .., dockerfile: deploy/Dockerfile }
  image: byleave
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    postgres: { condition: service_healthy }
  environment:
    # The database is on this file's own network, and has no certificate.
    BYLEAVE_STORE: postgres://byleave:${POSTGRES_PASSWORD:?}@postgres/byleave?sslmode=disable
    BYLEAVE_PUBLIC_URL: ${BYLEAVE_PUBLIC_URL:?}
  volumes:
    # Shared, so that the replicas have the same keys.
    - home:/var/lib/byleave
    - ./byleave.toml:/etc/byleave/byleave.toml:ro

services:
  first:
    <<: *replica
    ports: ["127.0.0.1:8081:8080"]
  second:
    <<: *replica
    ports: ["127.0.0.1:8082:8080"]
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: byleave
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=byleave]
      interval: 2s
      retries: 30
    volumes:
      - database:/var/lib/postgresql/data

volumes:
  home:
  database:
