"""A client's messages and replica, from nothing but what docs/protocol.md says."""
