# PostgreSQL, the web app and two workers over one shared folder. Set POSTGRES_PASSWORD first.
x-mammolens: &mammolens
  build: .
  restart: unless-stopped
  volumes: ["data:/data"]
  environment:
    MAMMOLENS_DATABASE_URL: postgresql+psycopg://mammolens@database/mammolens
    MAMMOLENS_PUBLIC_URL: ${MAMMOLENS_PUBLIC_URL:-http://localhost:8000}
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
  depends_on:
    database: { condition: service_healthy }

services:
  web:
    <<: *mammolens
    command: [serve, --workers, "0"]
    ports: ["127.0.0.1:8000:8000"]
  worker:
    <<: *mammolens
    command: [worker]
    healthcheck: { disable: true }
    depends_on:
      web: { condition: service_healthy } # Only `serve` starts a new site.
    deploy: { replicas: 2 }
  database:
    image: postgres:17
    restart: unless-stopped
    volumes: ["database:/var/lib/postgresql/data"]
    environment:
      POSTGRES_USER: mammolens
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
    healthcheck:
      test: [CMD, pg_isready, --host, localhost, --username, mammolens]
      interval: 2s
      retries: 30

volumes:
  data:
  database:
