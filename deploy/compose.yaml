# Beside this file, .env holds POSTGRES_PASSWORD (letters and digits) and any COPYLIFT_ settings.
name: copylift

services:
  copylift:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    # The dashboard can be reached from outside its container only once sign-in is set up.
    command: up --host=0.0.0.0 ${COPYLIFT_DASHBOARD_URL:+--dashboard-host=0.0.0.0}
    env_file: .env
    environment:
      COPYLIFT_DATABASE_URL: postgresql://copylift:${POSTGRES_PASSWORD:?Set it in deploy/.env}@postgres/copylift
      # Docker's own networks, from which the proxy's requests seem to come.
      COPYLIFT_TRUSTED_PROXIES: ${COPYLIFT_TRUSTED_PROXIES:-172.16.0.0/12 192.168.0.0/16}
    ports: # for a proxy on this machine, which adds TLS
      - 127.0.0.1:8400:8400
      - 127.0.0.1:8501:8501
    volumes:
      - workspace:/data
    depends_on:
      postgres:
        condition: service_healthy
    init: true
    restart: unless-stopped
    stop_grace_period: 45s

  postgres:
    image: postgres:17
    command: >-
      postgres -c shared_buffers=1GB -c max_wal_size=4GB -c jit=off -c log_min_error_statement=panic
    environment:
      POSTGRES_USER: copylift
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in deploy/.env}
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale=C
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which the server that runs during the first set-up does not answer.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=copylift]
      interval: 5s
      start_period: 1m
    shm_size: 1gb
    restart: unless-stopped

volumes:
  workspace:
  database:
