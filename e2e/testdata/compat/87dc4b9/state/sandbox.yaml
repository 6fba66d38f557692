network:
  allow: [example.com]
limits:
  memory: 1GiB
