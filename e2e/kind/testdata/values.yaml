image:
  repository: localhost/respread
  pullPolicy: Never
config:
  settle: 0s
  pause: 0s
  move-timeout: 2m
  log-format: json
  # Always open, and readable only with time-zone data.
  windows: ["00:00-24:00 Europe/Berlin"]
