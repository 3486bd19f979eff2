# Traefik's routes for the cluster profile of docker-compose.yml. It passes on Host, and streams both ways.
http:
  routers:
    svm:
      rule: PathPrefix(`/`)
      service: replicas
      middlewares: [other-replica]

  middlewares:
    # Only a request that reached no replica is sent again.
    other-replica:
      retry: {attempts: 3}

  services:
    replicas:
      loadBalancer:
        servers:
          - url: http://replica-1:8000
          - url: http://replica-2:8000
        healthCheck: {path: /health/ready, interval: 3s, timeout: 2s}
        serversTransport: replicas

  serversTransports:
    replicas:
      forwardingTimeouts:
        dialTimeout: 2s
        # Sooner than a replica closes an idle connection, or a request could be sent just as it does.
        idleConnTimeout: 2s
