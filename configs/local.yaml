root: ../runs/traffic
beam:
  workers: 1  # each further process takes seconds to start, so more pay only on large data
