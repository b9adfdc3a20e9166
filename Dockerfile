# Any Debian-based image with Python 3.15 or newer will do as BASE.
ARG BASE=python:3.15-slim
FROM ${BASE}

RUN command -v bwrap || (apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap \
    && rm -rf /var/lib/apt/lists/*)

COPY requirements.txt /src/
RUN python3 -m venv /opt/mathvet && /opt/mathvet/bin/pip install --no-cache-dir -r /src/requirements.txt
COPY . /src
RUN /opt/mathvet/bin/pip install --no-cache-dir --no-deps /src \
    && useradd --create-home mathvet \
    && install -d -m 700 -o mathvet /data

ENV PATH=/opt/mathvet/bin:$PATH MATHVET_HOME=/data
USER mathvet
WORKDIR /data
VOLUME /data
EXPOSE 8000
CMD ["mathvet", "serve", "--host", "0.0.0.0"]
