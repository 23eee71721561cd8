# Put the .deb and entrypoint.sh beside this file, then: docker build -f cuda.Dockerfile .
# For a base without dpkg, install the tarball as ascend.Dockerfile does.
ARG BASE=nvidia/cuda:12.4.1-runtime-ubuntu22.04
FROM ${BASE}

COPY dlmend_*.deb /tmp/
RUN dpkg -i /tmp/dlmend_*.deb && rm /tmp/dlmend_*.deb
COPY entrypoint.sh /usr/bin/dlmend-entrypoint

# After your own packages, this adds what they lack:
#   RUN dlmend fix --yes /opt/venv

# `docker exec` and `kubectl exec` skip the entrypoint, but they get ENV. The base's own preloads stay.
ENV LD_PRELOAD=/usr/lib/libdlmend.so${LD_PRELOAD:+:$LD_PRELOAD}
ENTRYPOINT ["/usr/bin/dlmend-entrypoint"]
CMD ["bash"]
