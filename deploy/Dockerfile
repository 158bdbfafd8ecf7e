# From the project's root: docker build -f deploy/Dockerfile -t copylift .
FROM python:3.11-slim-bookworm AS build

ARG GPU=false
ARG EXTRAS=ray,s3
ENV PATH=/opt/copylift/bin:$PATH PIP_NO_CACHE_DIR=1
RUN python -m venv /opt/copylift
# PyPI's torch brings gigabytes of CUDA. CTranslate2 needs the cuBLAS of CUDA 12, whichever torch has.
RUN if [ "$GPU" = true ]; then pip install torch==2.13.0 nvidia-cublas-cu12; \
    else pip install torch==2.13.0+cpu --extra-index-url https://download.pytorch.org/whl/cpu; fi
COPY . /source
RUN pip install "/source[$EXTRAS]"

FROM python:3.11-slim-bookworm

RUN apt-get update && apt-get install -y --no-install-recommends tesseract-ocr && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --create-home --home-dir /data copylift
COPY --from=build /opt/copylift /opt/copylift
ENV PATH=/opt/copylift/bin:$PATH \
    LD_LIBRARY_PATH=/opt/copylift/lib/python3.11/site-packages/nvidia/cublas/lib \
    COPYLIFT_HOME=/data/workspace
USER copylift
WORKDIR /data
# The workspace, and the downloaded models in /data/.cache.
VOLUME /data
EXPOSE 8400 8501
HEALTHCHECK --start-period=2m CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8400/healthz')"]
ENTRYPOINT ["copylift"]
CMD ["up", "--host=0.0.0.0"]
