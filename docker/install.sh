#!/bin/sh
# Installs into /opt/luieo, with the arguments as pip's, and adds the user that the images run as.
set -eu
apt-get update
DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
    python3-venv gstreamer1.0-tools gstreamer1.0-plugins-base gstreamer1.0-plugins-good
rm -rf /var/lib/apt/lists/*
# On NVIDIA's bases, TensorRT is a system package.
python3 -m venv --system-site-packages /opt/luieo
/opt/luieo/bin/pip install --no-cache-dir "$@"
useradd --no-log-init --uid 10001 --create-home --groups video luieo
install -d -o luieo /data
install -d -m 1777 /cache
