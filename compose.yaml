# docs/deploying.md explains this file. It needs POSTGRES_PASSWORD, and MATHVET_URL for a site behind HTTPS.
x-mathvet: &mathvet
  build: .
  image: mathvet
  init: true
  restart: unless-stopped
  environment:
    DATABASE_URL: postgres://mathvet:${POSTGRES_PASSWORD:?choose one of letters and digits}@postgres/mathvet
    CELERY_BROKER_URL: redis://redis
    MATHVET_URL: ${MATHVET_URL:-http://localhost:8000}
  volumes: [data:/data]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_started}

services:
  web:
    <<: *mathvet
    command: mathvet serve --host 0.0.0.0 --processes 4
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz')"]

  worker:
    <<: *mathvet
    command: mathvet worker --queues files models

  sandbox:
    <<: *mathvet
    command: mathvet worker --queues sandbox probes
    volumes: []
    # Docker's default profiles forbid the namespaces and the /proc that bubblewrap makes.
    security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]
    cap_drop: [ALL]

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: mathvet
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
      # The image's default directory has the major version in its name. With a fixed one, PostgreSQL refuses
      # the files of another major version instead of starting empty beside them.
      PGDATA: /pgdata
    volumes: [postgres:/pgdata]
    healthcheck:
      test: pg_isready -h 127.0.0.1 -U mathvet
      interval: 2s
      retries: 30

  redis:
    image: redis:8
    restart: unless-stopped
    # A job is a database row, so a lost message loses nothing. Only the other services can reach this port.
    command: [redis-server, --save, "", --protected-mode, "no"]

volumes:
  data:
  postgres:
