# Both must be Debian 12, so that the libraries that pinion is linked against are the ones it gets.
ARG BUILD_IMAGE=docker.io/library/swift:6.3-bookworm
ARG RUNTIME_IMAGE=docker.io/library/debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
RUN apt-get update && apt-get install --yes --no-install-recommends make
WORKDIR /source
COPY Makefile ./
COPY Packaging/packaging.mk Packaging/
COPY Scripts Scripts
RUN make libraries
COPY . .
RUN make release && strip -o /pinion .build/release/pinion

FROM ${RUNTIME_IMAGE} AS assemble
RUN apt-get update && apt-get upgrade --yes && apt-get install --yes --no-install-recommends \
      ca-certificates libcurl4 libhttp-parser2.9 libidn2-0 libjansson4 libnghttp2-14 libpcre2-8-0 \
      libgnutls30 libhiredis0.14 libnghttp3-3 libngtcp2-9 libngtcp2-crypto-gnutls2 \
      libminizip1 libplist3 libpsl5 libqrencode4 libsqlite3-0 libssl3 libyaml-0-2 tzdata zlib1g
COPY --from=build /pinion /source/Packaging/container/assemble-root /
RUN /assemble-root /pinion /image && mkdir /state

# No shell and no package manager: only the binary, its libraries, CA roots and time zones.
FROM scratch
COPY --from=assemble /image /
COPY --from=assemble --chown=65532:65532 /state /var/lib/pinion
COPY Packaging/container/pinion.yaml /etc/pinion/pinion.yaml
ENV PATH=/usr/bin
USER 65532:65532
VOLUME /var/lib/pinion
EXPOSE 53/udp 53/tcp 9153/tcp
HEALTHCHECK --interval=30s --timeout=5s --start-period=30s CMD ["pinion", "health"]
ENTRYPOINT ["pinion"]
CMD ["serve"]
