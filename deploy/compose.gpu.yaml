# docker compose -f compose.yaml -f compose.gpu.yaml up --build
services:
  copylift:
    build:
      args:
        GPU: "true"
    shm_size: 2gb # several GPUs train through shared memory
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]
