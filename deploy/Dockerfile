# From the repository's root: docker build -f deploy/Dockerfile -t viewcast .

FROM docker.io/library/rust:1.95-slim-trixie AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    CARGO_PROFILE_RELEASE_STRIP=true cargo build --release --locked --bin viewcast \
    && cp target/release/viewcast /viewcast

# The same C library as above, and no shell.
FROM gcr.io/distroless/cc-debian13:nonroot
COPY --from=build /viewcast /usr/local/bin/viewcast
COPY LICENSE-APACHE LICENSE-MIT /usr/share/doc/viewcast/
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
# A container's loopback is out of reach. The relay refuses to start here without credentials.
ENV VIEWCAST_CONTROL=0.0.0.0:7400 VIEWCAST_CLIENTS=0.0.0.0:7401 VIEWCAST_ADMIN=0.0.0.0:7402
EXPOSE 7400 7401 7401/udp 7402
ENTRYPOINT ["/usr/local/bin/viewcast"]
CMD ["serve"]
