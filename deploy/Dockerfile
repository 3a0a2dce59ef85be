# UNTESTED: this image has never been built or run.
# From the repository's root: docker build -f deploy/Dockerfile -t byleave .

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --profile dist --locked -p byleave

# It holds no Node.js or Python. Reach servers by URL, or add what your stdio servers need.
FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --home-dir /var/lib/byleave byleave \
    && install -d -o byleave -m 0700 /var/lib/byleave
COPY --from=build /source/target/dist/byleave /usr/local/bin/
USER byleave
WORKDIR /var/lib/byleave
ENV BYLEAVE_HOME=/var/lib/byleave/store
VOLUME /var/lib/byleave
EXPOSE 8080
ENTRYPOINT ["byleave"]
CMD ["serve", "--listen", "0.0.0.0:8080"]
