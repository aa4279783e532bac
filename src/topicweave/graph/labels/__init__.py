"""Networks in which shared labels link documents."""
