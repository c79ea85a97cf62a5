# This image has never been built.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /usr/local

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 8402 --create-home --home-dir /var/lib/coldread coldread
COPY --from=build /usr/local/bin/coldread /usr/local/bin/
USER coldread
# Settings are read from config.toml here if there is one, and data goes to data/.
WORKDIR /var/lib/coldread
VOLUME /var/lib/coldread
ENV COLDREAD_API__LISTEN=0.0.0.0:8402
EXPOSE 8402
ENTRYPOINT ["coldread"]
CMD ["serve"]
