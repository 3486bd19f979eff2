services:
  svm:
    build: .
    image: svm-service
    ports:
      # Loopback only: whoever reaches the port can train, read and delete models.
      - "127.0.0.1:8000:8000"
    volumes:
      - svm-data:/data
    init: true
    restart: unless-stopped

volumes:
  svm-data:
