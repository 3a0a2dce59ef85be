//! The client side of the gateway: stdio and Streamable HTTP in every revision.
