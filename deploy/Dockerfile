# loopd and loopctl as a coordinator: agents and checks run on another backend.
#
#   docker build --file deploy/Dockerfile --tag loopd .
ARG RUST=rust:1.95-trixie
ARG BASE=debian:trixie-slim

FROM ${RUST} AS build
COPY . /source
RUN cargo install --locked --profile dist --path /source/crates/loopctl --root /usr/local

FROM ${BASE}
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates gh git kubectl openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 65532 --home-dir /data/home loopd \
    && install --directory --owner loopd /data
COPY --from=build /usr/local/bin/loopctl /usr/local/bin/loopd /usr/local/bin/
USER 65532
ENV HOME=/data/home XDG_CONFIG_HOME=/etc
WORKDIR /data
ENTRYPOINT ["tini", "--"]
CMD ["sh", "-c", "mkdir -p home project && cd project && exec loopd start --allow-command"]
