# The init container's image. With the tarball beside this file: docker build -t dlmend .
ARG BASE=busybox
FROM ${BASE}
COPY dlmend-*.tar.gz /tmp/
RUN mkdir /dlmend && tar -xzf /tmp/dlmend-*.tar.gz -C /dlmend --strip-components=1
