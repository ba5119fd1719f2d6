# From the repository's root:
#   docker build -f examples/deploy/Dockerfile -t procura .
FROM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
# Without cgo the binary is static, and has no PKCS#11.
RUN CGO_ENABLED=0 go build -trimpath -o /out/procura ./cmd/procura && mkdir /out/state

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/procura /usr/local/bin/procura
# A new volume takes its owner from this folder.
COPY --from=build --chown=65532:65532 /out/state /var/lib/procura
VOLUME /var/lib/procura
WORKDIR /etc/procura
EXPOSE 8080 8081
ENTRYPOINT ["/usr/local/bin/procura"]
CMD ["gateway"]
