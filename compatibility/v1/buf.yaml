version: v2
modules:
  - path: proto
    includes: [proto/viewcast/v1]
    breaking:
      use: [FILE]
  # Only relays speak it, so only its bytes matter, for a rolling upgrade.
  - path: proto
    includes: [proto/viewcast/cluster]
    breaking:
      use: [WIRE]
lint:
  use: [STANDARD]
