//! MCP, A2A and REST, with the official SDKs and test suites as peers.
