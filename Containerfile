# askgate's server. See docs/server.md.
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --locked --release --bin askgate

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 10001 /data
COPY --from=build /src/target/release/askgate /usr/local/bin/
USER 10001
ENV ASKGATE_HOME=/data ASKGATE_DATABASE=/data/server.db ASKGATE_LISTEN=0.0.0.0:7465 ASKGATE_LOG_FORMAT=json
VOLUME /data
EXPOSE 7465
ENTRYPOINT ["askgate", "serve"]
